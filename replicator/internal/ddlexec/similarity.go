package ddlexec

import (
	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/target"
)

// similarity says how close the server that ran a statement is to the target. The closer they are, the more results are the same on both.
type similarity uint8

const (
	otherFlavor similarity = iota
	sameFlavor
	// sameFormats is two versions of MariaDB, or of MySQL from 8.0 on. They also spell JSON and geometry alike.
	sameFormats
	// sameSeries is the same flavour and the same first two numbers of the version.
	sameSeries
)

// isMySQL8 reports whether MySQL 8.0 or later logged a statement. The source may have been upgraded since.
func isMySQL8(s *binlog.Session) bool { return s.UTF8MB4Collation != 0 }

// loggedSimilarity is what the log alone shows, which is never sameSeries.
func loggedSimilarity(s *binlog.Session, to *target.Server) similarity {
	switch {
	case s.MariaDB != (to.Flavor == server.MariaDB), to.IsTiDB():
		return otherFlavor
	case isMySQL8(s) != to.IsMySQL(8, 0, 0):
		return sameFlavor
	}
	return sameFormats
}
