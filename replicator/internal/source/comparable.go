package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/server"
)

// comparableGTIDs returns the transactions that a server has, as a set that can be compared with another server's.
// A MariaDB position would not do: after a failover, two servers give the same numbers to different transactions.
func comparableGTIDs(ctx context.Context, q server.Querier, info server.Info) (position.Set, error) {
	if info.Flavor != server.MariaDB {
		return KnownGTIDs(ctx, q, info)
	}
	var loggedText, appliedText string
	if err := q.QueryRowContext(ctx, "SELECT @@gtid_binlog_state, @@gtid_slave_pos").Scan(&loggedText, &appliedText); err != nil {
		return position.Set{}, err
	}
	logged, loggedErr := position.ParseState(loggedText)
	applied, appliedErr := position.ParseState(appliedText)
	return position.ByWriter(slices.Concat(logged, applied)...), errors.Join(loggedErr, appliedErr)
}

// writerOf returns the name that a server has in the GTIDs of its own transactions.
func writerOf(info server.Info) position.Writer {
	if info.Flavor == server.MariaDB {
		return position.MariaDBWriter(info.ServerID)
	}
	return position.MySQLWriter(info.UUID)
}

// LackError says that a server lacks transactions. A Source tries again for a while before it stops,
// because a promoted replica may still be applying them.
type LackError struct {
	// Missing names the transactions, and Meaning says what they are to the pipeline.
	Missing, Meaning string
	// Fix is the way out if they never come.
	Fix string
}

func (e *LackError) Error() string {
	return fmt.Sprintf("the source lacks transactions that %s: %.300s", e.Meaning, e.Missing)
}

// Lacking names the transactions up to a position that a server does not have. It returns "" if there are none.
func Lacking(ctx context.Context, q server.Querier, info server.Info, upTo position.Set) (string, error) {
	has, err := comparableGTIDs(ctx, q, info)
	if err != nil {
		return "", err
	}
	if !upTo.IsMariaDB() {
		return upTo.Minus(has).String(), nil
	}
	isMissing := func(domain position.Stream) bool { return !has.Has(upTo.Last(domain).ByWriter()) }
	return upTo.Only(isMissing).String(), nil
}
