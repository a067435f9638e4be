package rules

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

func TestReverseLeadsEachTableBackAndLeavesOutTheTargetsOwn(t *testing.T) {
	parse := func(list string) (all []Pattern) {
		for text := range strings.FieldsSeq(list) {
			p, err := ParsePattern(text)
			require.NoError(t, err)
			all = append(all, p)
		}
		return all
	}
	for _, c := range []struct{ name, include, exclude, routes, own, want string }{
		{name: "no rules", want: "[] [] []"},
		{name: "the target's own database", own: "bi.x bi.y", want: "[] [bi.*] []"},
		{name: "the same names", include: "shop.*", exclude: "shop.tmp", own: "bi.x shop.tmp", want: "[shop.*] [shop.tmp] []"},
		{name: "a renamed database", include: "shop.*", exclude: "shop.tmp", routes: "shop.* new.*", own: "new.own shop.a",
			want: "[new.*] [new.tmp new.own] [{new.* shop.*}]"},
		{name: "a renamed table", include: "shop.*", routes: "shop.a shop.z", want: "[shop.z shop.*] [] [{shop.z shop.a}]"},
		{name: "a table in each database", routes: "*.a *.z", want: "[] [] [{*.z *.a}]"},
		{name: "a swap", routes: "shop.* crm.* crm.* shop.*", want: "[] [] [{crm.* shop.*} {shop.* crm.*}]"},
		{name: "shards", routes: "*.a all.a", want: "merges tables"},
		{name: "two routes to one table", routes: "shop.a all.a crm.a all.a", want: "several routes lead to all.a"},
		{name: "a route onto another table", routes: "shop.a shop.b", want: "from shop.b back to shop.b"},
	} {
		r := Rules{Include: parse(c.include), Exclude: parse(c.exclude)}
		for ends := parse(c.routes); len(ends) > 0; ends = ends[2:] {
			r.Routes = append(r.Routes, Route{From: ends[0], To: ends[1]})
		}
		var sourceTables, targetTables []ddl.Name
		for _, table := range parse("shop.a shop.b shop.tmp crm.a") {
			sourceTables = append(sourceTables, ddl.Name(table))
			if m := r.Map(ddl.Name(table)); m.LeftOut == "" {
				targetTables = append(targetTables, m.To)
			}
		}
		for _, table := range parse(c.own) {
			targetTables = append(targetTables, ddl.Name(table))
		}
		back, err := r.Reverse(sourceTables, targetTables)
		if err != nil {
			assert.ErrorContains(t, err, c.want, c.name)
			continue
		}
		assert.Equal(t, c.want, fmt.Sprint(back.Include, back.Exclude, back.Routes), c.name)
	}
}
