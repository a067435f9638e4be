package server

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// parseChannel reads a row of replica status, except for its GTID sets.
func parseChannel(row Row) reading.Channel {
	c := reading.Channel{
		Name:    strings.ToValidUTF8(row.Text("channel_name"), "\uFFFD"),
		Source:  reading.Identity{ServerID: uint32(row.Uint("source_server_id")), UUID: row.Text("source_uuid")},
		Address: row.Text("source_host") + ":" + row.Text("source_port"),

		Receiver: parseThread(row.Text("replica_io_running"), row.Uint("last_io_errno"), row.Text("last_io_error")),
		Applier:  parseThread(row.Text("replica_sql_running"), row.Uint("last_sql_errno"), row.Text("last_sql_error")),

		Received: position.Position{File: position.File{Name: row.Text("source_log_file"), Offset: row.Uint("read_source_log_pos")}},
		Applied:  position.Position{File: position.File{Name: row.Text("relay_source_log_file"), Offset: row.Uint("exec_source_log_pos")}},

		AutoPosition:   row.Text("auto_position") == "1" || strings.HasSuffix(row.Text("using_gtid"), "_Pos"),
		OnlyDomains:    parseDomains(row.Text("replicate_do_domain_ids")),
		IgnoredDomains: parseDomains(row.Text("replicate_ignore_domain_ids")),
		Delay:          reading.Seconds(row.Uint("sql_delay")),
	}
	if _, ok := row.Lookup("seconds_behind_source"); ok {
		c.SecondsBehind = reading.Some(reading.Seconds(row.Uint("seconds_behind_source")))
	}
	for _, filter := range filterColumns {
		c.Filtered = c.Filtered || row.Text(filter) != ""
	}
	return c
}

var filterColumns = [...]string{
	"replicate_do_db", "replicate_ignore_db", "replicate_do_table", "replicate_ignore_table",
	"replicate_wild_do_table", "replicate_wild_ignore_table", "replicate_rewrite_db", "replicate_ignore_server_ids",
}

// These patterns match only the part of an applier's error that comes before any quoted row or statement.
var (
	failedTable       = regexp.MustCompile(`^Could not execute \w+ event on table ([^;]{1,200});`)
	failedTransaction = regexp.MustCompile(`^[^']*failed executing transaction '([0-9a-f-]{36}:[\w:]+)'`)
)

func parseThread(running string, number uint64, message string) reading.Thread {
	t := reading.Thread{State: reading.ThreadConnecting, Errno: uint16(number)}
	switch running {
	case "Yes":
		t.State = reading.ThreadRunning
	case "No":
		t.State = reading.ThreadStopped
	}
	if number == 0 {
		return t
	}
	t.Error = errno.Describe(t.Errno, "") // The message is left out, because an applier adds the failed statement to it.
	table := failedTable.FindStringSubmatch(message)
	if table != nil {
		t.Error += ", in table " + table[1]
	}
	transaction := failedTransaction.FindStringSubmatch(message)
	if transaction != nil {
		t.Error += ", in transaction " + transaction[1]
	}
	return t
}

func parseDomains(list string) []uint32 {
	var domains []uint32
	for field := range strings.SplitSeq(list, ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(field), 10, 32)
		if err == nil {
			domains = append(domains, uint32(n))
		}
	}
	return domains
}
