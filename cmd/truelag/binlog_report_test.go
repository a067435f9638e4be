package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/inspect"
)

func TestAnEmptyReportSaysWhatWasSearched(t *testing.T) {
	c := &binlogCommand{since: "11:58", until: "12:01", hasSince: true, hasUntil: true}
	require.NoError(t, c.parseWindow(noon))
	spell := func(d time.Duration) string { return noon.Add(d).Local().Format(clockLayout) }
	want := "No transactions from " + spell(-2*time.Minute) + " until " + spell(time.Minute) + ".\n"

	before := noon.Add(-time.Hour)
	c.add(&binlog.Transaction{Outcome: binlog.Committed, CommitMicros: before.UnixMicro()})
	assert.Equal(t, want, c.emptyReport())
	c.add(&binlog.Transaction{Outcome: binlog.Committed, Timestamp: uint32(before.Unix())})
	assert.Contains(t, c.emptyReport(), want+"MySQL 5.7 and MariaDB stamp a long statement with its start")
	assert.Equal(t, "No transactions.\n", (&binlogCommand{}).emptyReport())
}

func TestOneOfAThingIsSingular(t *testing.T) {
	r := inspect.Report{Inserts: 1, Statements: 1, Unreadable: 1}
	r.Transactions, r.Rows = 1, 1
	var out strings.Builder
	renderReport(&out, r)
	assert.Regexp(t, `^1 transaction, .*\n1 row change: 1 insert, 0 updates, 0 deletes\n1 statement .*\n1 other event `, out.String())
}
