package server

import (
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/position"
)

const groupChannel = "group_replication_applier"

// groupSQL describes this member, and names the primary if there is exactly one.
const groupSQL = `SELECT c.received_transaction_set AS received, m.member_state AS state,
 (SELECT IF(COUNT(*) = 1, MIN(member_id), '') FROM performance_schema.replication_group_members WHERE member_role = 'PRIMARY') AS source
FROM performance_schema.replication_connection_status c
JOIN performance_schema.replication_group_members m ON m.member_id = @@server_uuid
WHERE c.channel_name = '` + groupChannel + `'`

// appendGroup presents a Group Replication secondary as a replica of its primary. SHOW REPLICA STATUS leaves it out.
func appendGroup(channels []lag.Channel, rows []Row, r *lag.Reading, sets *setReader) []lag.Channel {
	if len(rows) != 1 || rows[0].Text("source") == r.UUID {
		return channels
	}
	row := rows[0]
	thread := lag.Thread{State: lag.ThreadStopped}
	switch row.Text("state") {
	case "ONLINE", "RECOVERING":
		thread.State = lag.ThreadRunning
	case "ERROR":
		thread.Error = "the member is in state ERROR"
	}
	return append(channels, lag.Channel{
		Name: groupChannel, Source: lag.Identity{UUID: row.Text("source")}, Receiver: thread, Applier: thread,
		Received: position.Position{GTIDs: r.Replayed.Union(sets.read(row, "received"))},
		Applied:  position.Position{GTIDs: r.Replayed},
		HasGTIDs: true, AutoPosition: true,
		Caveat: "its group has no single primary that is listed, so only its own queue can be measured",
	})
}
