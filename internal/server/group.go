package server

import (
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// groupSQL describes this member of a replication group, and picks a primary to show as its source.
// It picks the next primary in the order of UUIDs, and starts again at the lowest after the highest. With one primary,
// that is the primary. With several, the members form a ring, in which each has all the others upstream.
const groupSQL = `SELECT c.received_transaction_set AS received, m.member_state AS state,
 (SELECT member_id FROM performance_schema.replication_group_members WHERE member_role = 'PRIMARY' AND member_state <> 'RECOVERING'
  ORDER BY member_id <= @@server_uuid, member_id LIMIT 1) AS source
FROM performance_schema.replication_connection_status c
JOIN performance_schema.replication_group_members m ON m.member_id = @@server_uuid
WHERE c.channel_name = '` + reading.GroupChannel + `'`

// appendGroup presents a Group Replication member as a replica of a primary. SHOW REPLICA STATUS leaves it out.
func appendGroup(channels []reading.Channel, rows []Row, r *reading.Reading, sets *setReader) []reading.Channel {
	if len(rows) != 1 || rows[0].Text("source") == r.UUID {
		return channels
	}
	row := rows[0]
	thread := reading.Thread{State: reading.ThreadStopped}
	switch row.Text("state") {
	case "ONLINE", "RECOVERING":
		thread.State = reading.ThreadRunning
	case "ERROR":
		thread.Error = "the member is in state ERROR"
	}
	return append(channels, reading.Channel{
		Name: reading.GroupChannel, Source: reading.Identity{UUID: row.Text("source")}, Receiver: thread, Applier: thread,
		Received: position.Position{GTIDs: r.Replayed.Union(sets.read(row, "received"))},
		Applied:  position.Position{GTIDs: r.Replayed},
		HasGTIDs: true, AutoPosition: true, InGroup: true,
		Caveat: "not every primary of its group is listed, so only its own queue can be measured",
	})
}
