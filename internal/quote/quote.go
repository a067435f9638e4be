// Package quote makes names safe to put in SQL. It is pure.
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

// Account spells an account for a GRANT.
func Account(user, host string) string {
	quote := func(s string) string {
		if strings.ContainsAny(s, `'\`) {
			return Name(s) // backticks mean the same in every sql_mode
		}
		return "'" + s + "'"
	}
	return quote(user) + "@" + quote(host)
}
