package server

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/reading"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Flavor is a family of servers. Its values are the ones that go-mysql uses.
type Flavor string

// These are the flavours.
const (
	MySQL   Flavor = "mysql"
	MariaDB Flavor = "mariadb"
)

// Version is a server's major, minor and patch number.
type Version [3]int

// AtLeast reports whether v is the given version or a later one.
func (v Version) AtLeast(major, minor, patch int) bool {
	return slices.Compare(v[:], []int{major, minor, patch}) >= 0
}

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }

// Info identifies a server and its version. It is valid for as long as the connection lasts.
type Info struct {
	reading.Identity
	Flavor  Flavor
	Version Version
	Account string // This is the account that the login matched, quoted for a GRANT.
}

// Identify reads a server's Info. It needs no grant.
func Identify(ctx context.Context, q Querier) (Info, error) {
	info := Info{Flavor: MySQL}
	var version, account string
	err := q.QueryRowContext(ctx, "SELECT VERSION(), @@server_id, CURRENT_USER()").Scan(&version, &info.ServerID, &account)
	if err != nil {
		return Info{}, err
	}
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &info.Version[0], &info.Version[1], &info.Version[2]); err != nil {
		return Info{}, fmt.Errorf("its version, %.40q, is not MySQL's or MariaDB's", version)
	}
	at := max(strings.LastIndexByte(account, '@'), 0)
	info.Account = quote.Account(account[:at], strings.TrimPrefix(account[at:], "@"))
	if strings.Contains(version, "MariaDB") {
		info.Flavor = MariaDB
		return info, nil
	}
	err = q.QueryRowContext(ctx, "SELECT @@server_uuid").Scan(&info.UUID)
	return info, err
}

// IsMySQL reports whether the server is MySQL of the given version or a later one.
func (i Info) IsMySQL(major, minor, patch int) bool {
	return i.Flavor == MySQL && i.Version.AtLeast(major, minor, patch)
}

// BinlogStatusSQL returns this server's name for SHOW MASTER STATUS.
func (i Info) BinlogStatusSQL() string {
	if i.IsMySQL(8, 2, 0) {
		return "SHOW BINARY LOG STATUS"
	}
	return "SHOW MASTER STATUS"
}

// ReplicaStatusSQL returns this server's statement for the status of all its channels.
func (i Info) ReplicaStatusSQL() string {
	switch {
	case i.Flavor == MariaDB:
		return "SHOW ALL SLAVES STATUS"
	case i.IsMySQL(8, 0, 22):
		return "SHOW REPLICA STATUS"
	}
	return "SHOW SLAVE STATUS"
}
