package server

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/quote"
)

const maxUserConnections = "MAX_USER_CONNECTIONS"

// ConnectionLimit returns how many connections the account may have at once, as of the last login. 0 is no limit.
func (c *Conn) ConnectionLimit() int { return max(c.connectionLimit, 0) }

// ConnectionLimitFix says how to raise the ConnectionLimit.
func (c *Conn) ConnectionLimitFix() string { return c.raiseLimitFix(maxUserConnections) }

// IsConnectionLimit reports whether a login failed because its account has all the connections that it may have.
func IsConnectionLimit(err error) bool {
	number := Errno(err)
	return number == errno.UserConnections || number == errno.AccountLimit && exceededLimit(err) == maxUserConnections
}

// exceededLimit names, as ALTER USER does, the limit that errno.AccountLimit is about.
func exceededLimit(err error) string {
	for word, limit := range map[string]string{
		"'max_queries": "MAX_QUERIES_PER_HOUR", "'max_questions'": "MAX_QUERIES_PER_HOUR",
		"'max_updates": "MAX_UPDATES_PER_HOUR", "'max_connections": "MAX_CONNECTIONS_PER_HOUR",
	} {
		if strings.Contains(err.Error(), word) {
			return limit
		}
	}
	return maxUserConnections
}

// raiseLimitFix returns the statement that raises one of the account's limits.
// Until a login has succeeded, the account's host is unknown, and % stands for it.
func (c *Conn) raiseLimitFix(limit string) string {
	value := 0
	if limit == maxUserConnections {
		const enough = 20
		value = max(enough, 2*c.connectionLimit) // A value of 0 would leave the server's own limit in force.
	}
	account := cmp.Or(c.Account, quote.Account(c.opts.User, "%"))
	fix := fmt.Sprintf("run: ALTER USER %s WITH %s %d;", account, limit, value)
	if c.Flavor == MariaDB || c.IsMySQL(8, 0, 0) {
		return fix
	}
	return fix + " FLUSH LOCAL PRIVILEGES;" // MySQL 5.7 keeps the old limit while the account has a connection.
}

var hourlyLimit = regexp.MustCompile(` (MAX_[A-Z]+_PER_HOUR) [1-9]\d*`)

// HourlyLimits returns a Fault for each limit per hour that the account has. It returns none if the server refuses to say.
func (c *Conn) HourlyLimits(ctx context.Context) []*Fault {
	var definition string // This holds the password's hash, so it must not leave the function.
	_ = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		return conn.QueryRowContext(ctx, "SHOW CREATE USER CURRENT_USER()").Scan(&definition)
	})
	var faults []*Fault
	for _, m := range hourlyLimit.FindAllStringSubmatch(definition, -1) {
		faults = append(faults, newFault("the account has"+m[0]+", which monitoring may use up", c.raiseLimitFix(m[1]), nil))
	}
	return faults
}
