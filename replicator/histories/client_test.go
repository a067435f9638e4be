package histories_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
)

// client is the application's connection to the source. The server refuses many of its statements, which is as it should be.
type client struct {
	session       *lab.Session
	database      string // its default database
	zoneSetting   string // the last assignment to time_zone
	inTransaction bool
	madePrograms  bool // a trigger, a routine or an event has been made
	names         int  // how many names have been made up
	auditRows     int
	rollout       string // an ALTER that only the first shard has run so far
}

func (h *history) connect() {
	h.client.session, h.client.database = h.source.Session(), ""
	h.setup("SET NAMES utf8mb4, %s", cmp.Or(h.client.zoneSetting, "time_zone = DEFAULT"))
	for range h.IntN(3) {
		h.changeSetting()
	}
}

func (h *history) disconnect() {
	if h.client.session != nil {
		h.client.session.Close()
	}
}

// setup runs a statement that changes nothing by itself, and reports whether the source took it.
func (h *history) setup(format string, args ...any) bool {
	statement := fmt.Sprintf(format, args...)
	err := h.client.session.Try(statement)
	switch {
	case err == nil:
		fmt.Fprintf(&h.script, "%s;\n", statement)
	case server.Errno(err) == 0:
		h.t.Fatalf("the source: %s: %v", statement, err)
	default:
		h.note("refused with %d: %s", server.Errno(err), statement)
	}
	return err == nil
}

// dml runs a statement that may change rows.
func (h *history) dml(format string, args ...any) bool {
	ok := h.setup(format, args...)
	if !h.client.inTransaction {
		h.record(false)
		h.crashNowAndThen(0.2)
	}
	return ok
}

// ddl runs a statement that may change definitions.
func (h *history) ddl(format string, args ...any) bool {
	ok := h.setup(format, args...)
	h.record(true)
	h.crashNowAndThen(2)
	return ok
}

// newName returns a name that the history has not used.
func (h *history) newName(prefix string) string {
	h.client.names++
	return fmt.Sprint(prefix, h.client.names)
}

// spell names a table as people do: often without its database.
func (h *history) spell(n name) string {
	if n.database == h.client.database && chance(h.Rand, 70) {
		return quote.Name(n.table)
	}
	return n.quoted()
}

func (h *history) use(database string) {
	if h.setup("USE %s", database) {
		h.client.database = database
	}
}

func (h *history) createSchema() {
	h.createDatabase("app")
	h.createDatabase("aux")
	h.use("app")
	for _, database := range []string{"app", "app", "aux"} {
		for attempt := 0; attempt < 5 && !h.createTableIn(database); attempt++ {
			h.note("another try")
		}
	}
	if h.usesAudit() {
		h.createAudit()
	}
	if h.rules.mergeShards {
		h.createShards()
	}
}

// write runs some steps on the source. Each is one statement, or a few that belong together.
func (h *history) write(steps int) {
	rare := 1.0
	if h.dense {
		rare = 0.03
	}
	kinds := []choice[func()]{
		{50, h.changeRows},
		{20, h.transaction},
		{0.5, h.xaTransaction},
		{3 * rare, h.changeSetting},
		{9 * rare, h.changeSchema},
		{0.004 * rare, h.changeInStatementFormat},
	}
	if h.usesAudit() {
		kinds = append(kinds, choice[func()]{15, h.changeAuditRows}, choice[func()]{2 * rare, h.changeAuditSchema})
	}
	if h.rules.mergeShards {
		kinds = append(kinds, choice[func()]{15, h.changeShardRows}, choice[func()]{3 * rare, h.changeShardSchema})
	}
	for range steps {
		draw(h.Rand, kinds)()
	}
}

// settings are what applications set in their sessions. Each server refuses those that it does not know.
var settings = []choice[[]string]{
	{6, []string{
		"sql_mode = ''", "sql_mode = ''", "sql_mode = DEFAULT", "sql_mode = 'STRICT_ALL_TABLES'", "sql_mode = 'TRADITIONAL'", "sql_mode = 'ANSI'",
		"sql_mode = 'NO_BACKSLASH_ESCAPES'", "sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'", "sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'",
	}},
	{4, []string{"time_zone = '+00:00'", "time_zone = '+09:00'", "time_zone = '-03:30'", "time_zone = 'SYSTEM'"}},
	{3, []string{"binlog_row_image = FULL", "binlog_row_image = MINIMAL", "binlog_row_image = NOBLOB"}},
	{2, []string{"NAMES latin1", "NAMES utf8", "NAMES utf8mb4 COLLATE utf8mb4_unicode_ci", "NAMES utf8mb4"}},
	{2, []string{"foreign_key_checks = 0", "foreign_key_checks = 1"}},
	{1, []string{"auto_increment_increment = 3, auto_increment_offset = 2", "explicit_defaults_for_timestamp = 0", "explicit_defaults_for_timestamp = 1"}},
	{1, []string{"timestamp = 1699165800.25", "timestamp = 1719763200", "timestamp = DEFAULT", "lc_time_names = 'de_DE'", "div_precision_increment = 8"}},
	{3, []string{
		"binlog_transaction_compression = ON", "binlog_row_value_options = PARTIAL_JSON", "binlog_rows_query_log_events = ON",
		"sql_generate_invisible_primary_key = ON", "binlog_annotate_row_events = OFF", "binlog_alter_two_phase = ON", "gtid_domain_id = 7",
	}},
}

func (h *history) changeSetting() {
	if chance(h.Rand, 15) {
		h.use(pick(h.Rand, []string{"app", "app", "aux"}))
		return
	}
	setting := pick(h.Rand, draw(h.Rand, settings))
	if strings.HasPrefix(setting, "time_zone") {
		if h.indexesExpression() {
			return // the source would corrupt its own index
		}
		h.client.zoneSetting = setting
	}
	h.setup("SET %s", setting)
}

// indexesExpression reports whether the source has a functional index, or one on a virtual column.
func (h *history) indexesExpression() bool {
	for _, t := range h.now().source.tables {
		for _, index := range t.indexes {
			isInIndex := func(c column) bool { return c.virtual && strings.Contains(index, " "+c.name+"(") }
			if strings.Contains(index, " (") || slices.ContainsFunc(t.columns, isInIndex) {
				return true
			}
		}
	}
	return false
}
