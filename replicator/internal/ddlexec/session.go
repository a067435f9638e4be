package ddlexec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/target"
)

// sqlModes names the bits of sql_mode that every server knows. Those that only some know change no definition.
var sqlModes = map[int]string{
	0: "REAL_AS_FLOAT", 1: "PIPES_AS_CONCAT", 2: "ANSI_QUOTES", 3: "IGNORE_SPACE", 5: "ONLY_FULL_GROUP_BY",
	6: "NO_UNSIGNED_SUBTRACTION", 7: "NO_DIR_IN_CREATE", 18: "ANSI", 19: "NO_AUTO_VALUE_ON_ZERO", 20: "NO_BACKSLASH_ESCAPES",
	21: "STRICT_TRANS_TABLES", 22: "STRICT_ALL_TABLES", 23: "NO_ZERO_IN_DATE", 24: "NO_ZERO_DATE", 25: "ALLOW_INVALID_DATES",
	26: "ERROR_FOR_DIVISION_BY_ZERO", 27: "TRADITIONAL", 29: "HIGH_NOT_PRECEDENCE", 30: "NO_ENGINE_SUBSTITUTION", 31: "PAD_CHAR_TO_FULL_LENGTH",
}

// roundingMode returns the sql_mode, if any, that makes the target treat surplus digits of a second as the source did.
// MySQL rounds them and MariaDB cuts them, unless told otherwise. It reports false if the target cannot be told.
func roundingMode(s *binlog.Session, to *target.Server) (string, bool) {
	const mySQLCuts, mariaDBRounds = 1 << 32, 1 << 34
	sourceRounds := s.MariaDB && s.SQLMode&mariaDBRounds != 0 || !s.MariaDB && s.SQLMode&mySQLCuts == 0
	switch {
	case sourceRounds == (to.Flavor == server.MySQL):
		return "", true
	case to.Flavor == server.MariaDB && to.Version.AtLeast(10, 4, 1):
		return "TIME_ROUND_FRACTIONAL", true
	case to.IsMySQL(8, 0, 1) && !to.IsTiDB():
		return "TIME_TRUNCATE_FRACTIONAL", true
	}
	return "", false
}

// sqlMode spells the session's sql_mode for the target. A stored program keeps its mode, so only a table's gains one.
func sqlMode(s *binlog.Session, to *target.Server, kind ddl.Kind) string {
	if loggedSimilarity(s, to) >= sameFormats {
		return fmt.Sprint(s.SQLMode)
	}
	var names []string
	for bit := range 32 {
		name := sqlModes[bit]
		if name != "" && s.SQLMode&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	if kind == ddl.View {
		// MariaDB refuses grouped queries under this mode that MySQL accepts. A view does not keep its mode.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "ONLY_FULL_GROUP_BY" })
	}
	mode, _ := roundingMode(s, to)
	if mode != "" && kind == ddl.Table {
		names = append(names, mode)
	}
	return "'" + strings.Join(names, ",") + "'"
}

// allowingAnyDate returns a session whose ALTER copies zero and invalid dates as they are.
// A merged table can hold such dates from another shard than the one whose session ran the statement.
func allowingAnyDate(s binlog.Session) *binlog.Session {
	const noZeroInDate, noZeroDate, allowInvalidDates, traditional = 1 << 23, 1 << 24, 1 << 25, 1 << 27
	s.SQLMode &^= noZeroInDate | noZeroDate | traditional
	s.SQLMode |= allowInvalidDates
	return &s
}

// sessionSettings returns the assignments that make a session like the one that ran a statement. Zone may be empty.
func sessionSettings(job Job, to *target.Server, zone string) []string {
	st := job.Logged
	s := &st.Session
	var all []string
	setIf := func(applies bool, format string, args ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	collation := func(variable string, id uint16) {
		c := to.Collation(uint32(id))
		const mySQL8Default = 255
		if id == mySQL8Default && c.Name == "" && variable == "server" && hasUCA1400(to) {
			c.Name = mariaDBCollations["utf8mb4_0900_ai_ci"]
		}
		setIf(c.Name != "", "collation_%s = '%s'", variable, c.Name)
		setIf(c.Name == "" && c.Charset != "", "character_set_%s = '%s'", variable, c.Charset)
	}
	client := to.Collation(uint32(s.ClientCollation)).Charset
	setIf(client != "", "character_set_client = '%s'", client)
	collation("connection", s.ConnectionCollation)
	collation("server", s.ServerCollation)
	if job.Shared {
		s = allowingAnyDate(*s)
	}
	setIf(true, "sql_mode = %s", sqlMode(s, to, job.Statement.Kind))
	setIf(true, "timestamp = %d.%06d", st.Began.Unix(), st.Began.Nanosecond()/1e3)
	setIf(zone != "", "time_zone = CONVERT(%s USING ascii)", target.Literal(zone))
	setIf(s.TimeNames != 0 && s.MariaDB == (to.Flavor == server.MariaDB), "lc_time_names = %d", s.TimeNames)
	setIf(true, "auto_increment_increment = %d, auto_increment_offset = %d", max(s.AutoIncrementStep, 1), max(s.AutoIncrementOffset, 1))
	setIf(s.NoForeignKeyChecks, "foreign_key_checks = 0")
	if to.Flavor == server.MariaDB {
		setIf(s.NoCheckConstraints, "check_constraint_checks = 0")
		setIf(s.IfExists, "sql_if_exists = 1")
		setIf(true, "system_versioning_alter_history = KEEP")
		setIf(s.MariaDB && to.Version.AtLeast(11, 2, 0), "character_set_collations = '%s'", defaultCollations(s, to))
	}
	return all
}

func defaultCollations(s *binlog.Session, to *target.Server) string {
	var pairs []string
	for _, ids := range s.DefaultCollations {
		pairs = append(pairs, to.Collation(uint32(ids[0])).Charset+"="+to.Collation(uint32(ids[1])).Name)
	}
	return strings.Join(pairs, ",")
}

// privilegedSettings returns the settings that may need a privilege, each with the value that it must have.
// They are changed only where the target's default differs.
func privilegedSettings(s *binlog.Session, to *target.Server) map[string]string {
	values := map[string]string{}
	if s.HasExplicitTimestamp && (to.Flavor == server.MySQL || to.Version.AtLeast(10, 10, 0)) {
		values["explicit_defaults_for_timestamp"] = "0"
		if s.ExplicitTimestamps {
			values["explicit_defaults_for_timestamp"] = "1"
		}
	}
	if to.IsMySQL(8, 0, 11) {
		const before8 = 45 // utf8mb4_general_ci
		id := uint32(s.UTF8MB4Collation)
		if id == 0 {
			id = before8
		}
		name := to.Collation(id).Name
		if name != "" {
			values["default_collation_for_utf8mb4"] = "'" + name + "'"
		}
	}
	return values
}

// RelaxedSettings returns the assignments that turn off the target's own demands on a definition. The source has accepted it, and a native replica would too.
func RelaxedSettings(to *target.Server) []string {
	if to.IsTiDB() {
		return nil
	}
	all := []string{"innodb_strict_mode = OFF"}
	if to.IsMySQL(8, 0, 13) {
		all = append(all, "sql_require_primary_key = OFF")
	}
	if to.IsMySQL(8, 0, 30) {
		all = append(all, "sql_generate_invisible_primary_key = OFF") // A key that the source generated is in the statement's text.
	}
	if to.IsMySQL(8, 4, 0) {
		all = append(all, "restrict_fk_on_non_standard_key = OFF")
	}
	return all
}

// isStrict reports whether a session's ALTER fails where it would have to change a value.
func isStrict(s *binlog.Session) bool {
	const strictTransTables, strictAllTables = 1 << 21, 1 << 22
	return s.SQLMode&(strictTransTables|strictAllTables) != 0
}
