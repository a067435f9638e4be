package writer

import (
	"context"
	"regexp"
	"strings"

	"github.com/truelag/truelag/replicator/ddl"
	"github.com/truelag/truelag/replicator/target"
)

// grant is the scope of a TRIGGER privilege, without which a server does not list a table's triggers.
type grant struct {
	schema *regexp.Regexp
	table  string // empty for all
}

func (g grant) covers(name ddl.Name) bool {
	return g.schema.MatchString(name.Schema) && (g.table == "" || strings.EqualFold(g.table, name.Table))
}

var (
	triggerGrant = regexp.MustCompile("^GRANT (?:ALL PRIVILEGES|(?:.*, )?TRIGGER(?:, .*?)?) ON (\\*|`(?:[^`]|``)+`)\\.(\\*|`(?:[^`]|``)+`) TO ")
	likeToRegexp = strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")
)

// triggerGrants reads SHOW GRANTS, which takes in the active roles.
func triggerGrants(ctx context.Context, to *target.Server) (grants []grant, err error) {
	if to.IsTiDB() { // it has no triggers
		return []grant{{schema: regexp.MustCompile("")}}, nil
	}
	rows, err := to.DB.QueryContext(ctx, "SHOW GRANTS")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var line string
		if err := rows.Scan(&line); err != nil {
			return nil, err
		}
		if g, ok := parseGrant(line); ok {
			grants = append(grants, g)
		}
	}
	return grants, rows.Err()
}

func parseGrant(line string) (grant, bool) {
	m := triggerGrant.FindStringSubmatch(line)
	if m == nil {
		return grant{}, false
	}
	unquote := func(name string) string {
		if name == "*" {
			return ""
		}
		return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	pattern := "^" + likeToRegexp.Replace(regexp.QuoteMeta(unquote(m[1]))) + "$"
	if m[1] == "*" {
		pattern = ""
	}
	schema, err := regexp.Compile("(?i)" + pattern)
	return grant{schema, unquote(m[2])}, err == nil
}
