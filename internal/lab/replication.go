package lab

import (
	"context"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/position"
)

// Channel is a native replica's link to one source.
type Channel struct {
	Name       string
	Via        *Link // If Via is nil, the replica connects directly.
	ByOffset   bool  // The replica starts at the source's present file offset, and not by GTID.
	CurrentPos bool  // On MariaDB, this sets MASTER_USE_GTID=current_pos.
	Delay      int   // This is SOURCE_DELAY, in seconds.
}

var oldWords = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE_", "MASTER_", "REPLICA", "SLAVE",
	"BINARY LOGS AND GTIDS", "MASTER")

// Replica runs one replication statement, given in MySQL 8.4's words, such as "STOP REPLICA SQL_THREAD".
func (s *Server) Replica(statement string) {
	s.t.Helper()
	s.ReplicaOn("", statement)
}

// ReplicaOn is Replica for a named channel.
func (s *Server) ReplicaOn(channel, statement string) {
	s.t.Helper()
	if !s.Info.IsMySQL(8, 2, 0) {
		statement = oldWords.Replace(statement)
	}
	switch {
	case channel == "":
	case s.Version == MariaDB:
		words := strings.SplitN(statement+" ", " ", 3)
		statement = fmt.Sprintf("%s %s '%s' %s", words[0], words[1], channel, words[2])
	default:
		statement += " FOR CHANNEL '" + channel + "'"
	}
	s.Exec(statement)
}

// Follow makes s a replica of source, by GTID.
func (s *Server) Follow(source *Server) {
	s.t.Helper()
	s.FollowOn(source, Channel{})
}

// PointAt points a stopped or new channel at source, and starts it.
func (s *Server) PointAt(source *Server, c Channel) {
	s.t.Helper()
	address := source.Address
	if c.Via != nil {
		address = c.Via.Address
	}
	start := "SOURCE_AUTO_POSITION=1"
	switch {
	case c.ByOffset:
		at := source.BinlogFile()
		start = fmt.Sprintf("SOURCE_LOG_FILE='%s', SOURCE_LOG_POS=%d", at.Name, at.Offset)
	case c.CurrentPos:
		start = "SOURCE_USE_GTID=current_pos"
	case s.Version == MariaDB:
		start = "SOURCE_USE_GTID=slave_pos"
	}
	if s.Version != MariaDB && c.ByOffset {
		start += ", SOURCE_AUTO_POSITION=0"
	}
	if s.Version != MariaDB {
		start += ", SOURCE_RETRY_COUNT=86400" // MySQL 8.4 would give up after ten attempts.
	}
	s.ReplicaOn(c.Name, fmt.Sprintf(
		"CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%s, SOURCE_USER='root', SOURCE_CONNECT_RETRY=1, SOURCE_DELAY=%d, %s",
		port(address), c.Delay, start))
	s.ReplicaOn(c.Name, "START REPLICA")
}

// FollowOn is PointAt, and waits until the channel has connected.
func (s *Server) FollowOn(source *Server, c Channel) {
	s.t.Helper()
	s.PointAt(source, c)
	Wait(s.t, s.Name()+" to connect to "+source.Name(), func() bool {
		for _, row := range s.Rows(s.Info.ReplicaStatusSQL()) {
			if row.Text("channel_name") == c.Name {
				return row.Text("replica_io_running") == "Yes" && row.Uint("source_server_id") == uint64(source.ID)
			}
		}
		return false
	})
}

// BinlogFile returns the end of the server's binlog.
func (s *Server) BinlogFile() position.File {
	s.t.Helper()
	end, err := s.Info.BinlogEnd(context.Background(), s.DB)
	Must(s.t, err)
	if end.IsZero() {
		s.t.Fatalf("%s has no binlog", s.Name())
	}
	return end
}

// GTIDs returns the transactions that the server has logged.
func (s *Server) GTIDs() position.Set {
	s.t.Helper()
	set, err := s.Info.LoggedGTIDs(context.Background(), s.DB)
	Must(s.t, err)
	return set
}

// CatchUp returns once s has applied all that its direct source has logged by now.
func (s *Server) CatchUp(source *Server) {
	s.t.Helper()
	gtids := source.GTIDs()
	file := source.BinlogFile()
	Wait(s.t, s.Name()+" to catch up with "+source.Name(), func() bool {
		for _, row := range s.Rows(s.Info.ReplicaStatusSQL()) {
			at := position.File{Name: row.Text("relay_source_log_file"), Offset: row.Uint("exec_source_log_pos")}
			if row.Uint("source_server_id") == uint64(source.ID) && at.Compare(file) >= 0 {
				return true
			}
		}
		return !gtids.IsEmpty() && s.GTIDs().Contains(gtids)
	})
}

// SetApplierWorkers restarts the applier with that many workers; 0 is serial. Commit order is kept.
func (s *Server) SetApplierWorkers(n int) {
	s.t.Helper()
	s.Replica("STOP REPLICA SQL_THREAD")
	switch s.Version {
	case MariaDB:
		s.Replica("STOP REPLICA")
		s.Exec("SET GLOBAL slave_parallel_threads=?", n)
	case MySQL57:
		s.Exec("SET GLOBAL slave_parallel_type='LOGICAL_CLOCK', GLOBAL slave_preserve_commit_order=ON, GLOBAL slave_parallel_workers=?", n)
	case MySQL9: // MySQL 9 has no serial applier, only a single worker.
		s.Exec("SET GLOBAL replica_parallel_workers=?", max(n, 1))
	default:
		s.Exec("SET GLOBAL replica_parallel_workers=?", n)
	}
	s.Replica("START REPLICA")
}
