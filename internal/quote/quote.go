// Package quote makes the names of tables, columns and accounts safe to put in SQL.
// It does no I/O. Every package that builds a statement uses it.
package quote

import "strings"

// Name makes a name, or the parts of a dotted one, safe to put in SQL.
func Name(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

// Account quotes an account as 'user'@'host', for a GRANT.
func Account(user, host string) string {
	quote := func(s string) string {
		if strings.ContainsAny(s, `'\`) {
			return Name(s) // Backticks mean the same in every sql_mode, and backslashes do not.
		}
		return "'" + s + "'"
	}
	return quote(user) + "@" + quote(host)
}
