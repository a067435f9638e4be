// Package target holds a pipeline's connections to the server that it writes to. Server is what is known of that server,
// and Conn is one session, which sends many statements in a round trip. Every stage that touches the target builds on it.
package target

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
)

// Server is the target, and what it said of itself when it was opened.
type Server struct {
	server.Info
	Name string
	// DB is for short queries that keep no state. It takes several statements at once.
	DB *sql.DB

	VersionText    string
	MaxPacket      int
	MaxConnections int
	HasGTIDs       bool // it is MySQL, and accepts a transaction with a GTID of the client's choice

	Collations    map[uint32]Collation
	Transactional map[string]bool // by engine

	lowerCaseNames bool
	logsStatements bool
	single         *sql.DB // takes one statement at a time
}

// Collation is a collation's name and its character set's.
type Collation struct{ Name, Charset string }

// StrictMode lets through every value that a source can hold, and fails on any that would be changed.
const StrictMode = "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'"

// writeSettings make writes independent of the server's defaults.
var writeSettings = map[string]string{
	"sql_mode": StrictMode, "foreign_key_checks": "1", "unique_checks": "1", "completion_type": "'NO_CHAIN'",
	"lock_wait_timeout": "30", "innodb_lock_wait_timeout": "30", "wait_timeout": "2147483",
}

// Open connects to the target, and asks it for all that Server holds.
func Open(ctx context.Context, options server.Options) (*Server, error) {
	s, err := Reach(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := s.describe(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Reach connects to the target, and asks it only for its Info.
func Reach(ctx context.Context, options server.Options) (*Server, error) {
	config, err := options.Driver()
	if err != nil {
		return nil, err
	}
	config.Params = server.Session(writeSettings)
	config.InterpolateParams = true
	config.ClientFoundRows = true
	config.MaxAllowedPacket = 1 << 30 // Conn holds statements to the server's own limit
	s := &Server{Name: options.Address}
	if s.single, err = server.Open(config.Clone()); err != nil {
		return nil, err
	}
	config.MultiStatements = true
	if s.DB, err = server.Open(config); err != nil {
		s.single.Close()
		return nil, err
	}
	if s.Info, err = server.Identify(ctx, s.DB); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the connections that are not in use.
func (s *Server) Close() {
	s.DB.Close()
	s.single.Close()
}

func (s *Server) describe(ctx context.Context) error {
	names := []string{"version", "max_allowed_packet", "max_connections", "lower_case_table_names", "binlog_format"}
	if s.Flavor == server.MySQL {
		names = append(names, "gtid_mode")
	}
	vars, err := server.KnownVariables(ctx, s.DB, names...)
	if err != nil {
		return err
	}
	s.VersionText = vars["version"]
	s.MaxPacket, _ = strconv.Atoi(vars["max_allowed_packet"])
	s.MaxConnections, _ = strconv.Atoi(vars["max_connections"])
	s.HasGTIDs = vars["gtid_mode"] != "" && vars["gtid_mode"] != "OFF"
	s.lowerCaseNames = vars["lower_case_table_names"] != "0"
	s.logsStatements = vars["binlog_format"] == "STATEMENT"

	engines, err := server.Query(ctx, s.DB, "SELECT engine FROM information_schema.engines WHERE transactions = 'YES'")
	if err != nil {
		return err
	}
	s.Transactional = map[string]bool{}
	for _, row := range engines {
		s.Transactional[row.Text("engine")] = true
	}
	return s.readCollations(ctx)
}

func (s *Server) readCollations(ctx context.Context) error {
	query := "SELECT id, collation_name, character_set_name FROM information_schema.collations"
	if s.Flavor == server.MariaDB && s.Version.AtLeast(10, 10, 0) {
		query = "SELECT id, full_collation_name AS collation_name, character_set_name FROM information_schema.collation_character_set_applicability"
	}
	rows, err := server.Query(ctx, s.DB, query)
	s.Collations = map[uint32]Collation{}
	for _, row := range rows {
		s.Collations[uint32(row.Uint("id"))] = Collation{row.Text("collation_name"), row.Text("character_set_name")}
	}
	return err
}

// Stored returns a table's name as the target keeps it.
func (s *Server) Stored(name ddl.Name) ddl.Name {
	if s.lowerCaseNames {
		return name.Folded()
	}
	return name
}

// IsTiDB reports whether the server only speaks MySQL's protocol.
func (s *Server) IsTiDB() bool { return strings.Contains(s.VersionText, "TiDB") }

// Collation looks up one of the source's collation ids. Where the target lacks it, only Charset may be known.
func (s *Server) Collation(id uint32) Collation {
	c, found := s.Collations[id]
	if !found && id >= 255 && id <= 323 { // These are the collations that MySQL 8 added.
		c.Charset = "utf8mb4"
	}
	return c
}

// Literal writes text as an SQL literal, so that it means the same in every sql_mode and character set.
func Literal(text string) string { return fmt.Sprintf("x'%x'", text) }
