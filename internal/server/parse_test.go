package server

import (
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/reading"
)

func TestThreadErrorsKeepNamesAndDropValues(t *testing.T) {
	const gtid = "aaaaaaaa-1111-2222-3333-444455556666:7"
	for _, c := range []struct {
		errno         uint64
		message, want string
	}{
		{1062, "Could not execute Write_rows event on table shop.t; Duplicate entry 'planted' for key 'PRIMARY'", "error 1062: duplicate key, in table shop.t"},
		{1062, "Coordinator stopped. The most recent failure being: Worker 1 failed executing transaction '" + gtid + "' at", "error 1062: duplicate key, in transaction " + gtid},
		{1050, "Error 'Table 't' already exists' on query. Query: 'CREATE TABLE t COMMENT 'planted''", "error 1050: the table exists"},
		{1062, "Error 'Duplicate entry 'Could not execute x event on table planted;' for key'", "error 1062: duplicate key"},
		{4242, "planted", "error 4242 (its text may hold data; `perror 4242` explains the number)"},
	} {
		assert.Equal(t, c.want, parseThread("No", c.errno, c.message).Error)
	}
}

func TestMask(t *testing.T) {
	duplicate := fmt.Errorf("write: %w", &mysql.MySQLError{Number: 1062, Message: "Duplicate entry 'it's planted' for key 'k'"})
	assert.Equal(t, "write: error 1062: duplicate key", Mask(duplicate))
	assert.Equal(t, "error 1146: Table 'a.b' doesn't exist", Mask(&mysql.MySQLError{Number: 1146, Message: "Table 'a.b' doesn't exist"}))
	o := Options{Password: "planted", TLS: TLS{Key: "planted"}}
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", o, o, o), "planted")
}

func TestActivity(t *testing.T) {
	for _, c := range []struct {
		state, statement, trx string
		want                  reading.Activity
	}{
		{"Replica has read all relay log; waiting for more updates", "", "", reading.Idle},
		{"Waiting until SOURCE_DELAY seconds after source executed event", "", "", reading.Idle},
		{"Waiting for preceding transaction to commit", "", "RUNNING", reading.Idle},
		{"Queueing master event to the relay log", "", "", reading.Idle},
		{"System lock", "", "", reading.ApplyingRows},
		{"Reading event from the relay log", "", "RUNNING", reading.ApplyingRows},
		{"Update_rows_log_event::find_row(-1) on table `altered`", "UPDATE t SET a = 1", "RUNNING", reading.ApplyingRows},
		{"waiting for handler commit", "", "RUNNING", reading.ApplyingRows},
		{"altering table", "", "RUNNING", reading.RunningDDL},
		{"waiting for handler commit", "/* gh-ost */\n-- note\n alter table t force", "", reading.RunningDDL},
		{"Waiting for table metadata lock", "ALTER TABLE t FORCE", "", reading.WaitingForLock},
		{"Waiting for table flush", "", "", reading.WaitingForLock},
		{"Applying batch of row changes (update)", "", "LOCK WAIT", reading.WaitingForLock},
	} {
		assert.Equal(t, c.want, activity(c.state, c.statement, c.trx), c.state)
	}
}

func TestNamesStayTextInSQL(t *testing.T) {
	assert.Equal(t, "`a``; DROP`.`b.c`", quote.Name("a`; DROP", "b.c"))
	assert.Equal(t, "`o'brien`@'%'", quote.Account("o'brien", "%"))
}
