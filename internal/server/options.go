// Package server talks to one MySQL or MariaDB server: it logs in, knows each version's SQL dialect, and runs the status queries.
// It returns the types of package reading, and leaves their evaluation to the packages above it.
package server

import (
	"maps"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/reading"
)

// Options say how to reach a server and log in. They compare with ==.
type Options struct {
	Name     string // Messages and labels call the server by this name.
	Address  string // Address is HOST:PORT or unix://PATH.
	User     string
	Password Secret
	TLS      TLS
	// Cleartext lets a server ask for the password itself, over a socket or verified TLS only.
	Cleartext bool
	// Expect, unless it is zero, makes a Conn refuse any other server that has taken the address.
	Expect reading.Identity
}

// Secret is a string that prints as a mask.
type Secret string

const mask = "<secret>"

func (Secret) String() string               { return mask }
func (Secret) GoString() string             { return mask }
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

// Network splits the address for net.Dial.
func (o Options) Network() (network, address string) {
	if path, ok := strings.CutPrefix(o.Address, "unix://"); ok {
		return "unix", path
	}
	return "tcp", o.Address
}

// Driver returns a driver config for the caller to adjust and pass to Open.
func (o Options) Driver() (*mysql.Config, error) {
	c := mysql.NewConfig()
	c.Net, c.Addr = o.Network()
	c.User = o.User
	c.Passwd = string(o.Password)
	c.Timeout = 10 * time.Second
	c.ConnectionAttributes = "program_name:truelag"
	c.Logger = &mysql.NopLogger{} // The driver's log only repeats the errors that it returns.
	c.AllowFallbackToPlaintext = o.TLS.Mode == TLSPreferred
	c.AllowCleartextPasswords = o.Cleartext && (c.Net == "unix" || o.TLS.Mode.verifies())
	var err error
	c.TLS, err = o.TLSConfig()
	return c, err
}

// Session returns the session variables for a driver's Params. It starts from settings that keep a server's defaults and
// its init_connect from garbling, cutting short or refusing a query. The caller's own settings override those.
func Session(own map[string]string) map[string]string {
	settings := map[string]string{
		"character_set_client": "utf8mb4", "character_set_results": "utf8mb4", "collation_connection": "utf8mb4_general_ci",
		"sql_mode": "'STRICT_ALL_TABLES'", "time_zone": "'+00:00'", "sql_select_limit": "18446744073709551615",
		"autocommit": "1", // Without this, a reader would hold a snapshot open for ever.
		// Each flavour ignores the comment with the other's time limit.
		"sql_big_selects": "1 /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */",
	}
	maps.Copy(settings, own)
	return settings
}
