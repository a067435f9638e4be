package rules

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

func pattern(text string) Pattern {
	p, err := ParsePattern(text)
	if err != nil {
		panic(err)
	}
	return p
}

var example = Rules{
	Include: []Pattern{pattern("shop.*"), pattern("crm.people"), pattern("shard_?.orders"), pattern("old.*")},
	Exclude: []Pattern{pattern("shop.tmp_*"), pattern("shop._cards_old")},
	Routes:  []Route{{pattern("shard_*.orders"), pattern("dw.orders")}, {pattern("old.*"), pattern("new.*")}, {pattern("shop.a"), pattern("shop.b")}},
	Filters: []Filter{{pattern("shop.audit"), []Action{Delete, Truncate, Drop}}},
}

func TestParsePattern(t *testing.T) {
	assert.Equal(t, Pattern{"a.b", "c"}, pattern(" `a.b` . c "))
	for _, bad := range []string{"", "shop", "shop.", ".t", "a.b.c", "`a.b"} {
		_, err := ParsePattern(bad)
		assert.ErrorContains(t, err, "DATABASE.TABLE", bad)
	}
}

func TestMap(t *testing.T) {
	for from, want := range map[string]string{
		"shop.t": "shop.t", "SHOP.T": "SHOP.T", "shop.tmp_1": "excluded", "other.t": "excluded", "mysql.user": "system_schema",
		"old.t": "new.t", "shard_1.orders": "dw.orders merged", "shard_10.orders": "excluded", "shop.a": "shop.b", "shop.b": "shop.b merged",
		"crm._people_gho": "crm._people_gho", "crm._people_20270102030405_del": "crm._people_20270102030405_del", "crm.__people_new": "crm.__people_new",
		"crm._other_gho": "excluded", "shop._tmp_1_new": "excluded", "shop._a_gho": "shop._b_gho", "shard_1._orders_gho": "excluded",
		"shop._cards_old": "excluded", "shop._cards_new": "shop._cards_new", "shop._tmp_1_old": "shop._tmp_1_old",
	} {
		m := example.Map(ddl.Name(pattern(from)))
		got := m.To.String() + map[bool]string{true: " merged"}[m.Merged]
		if m.LeftOut != "" {
			got = string(m.LeftOut)
		}
		assert.Equal(t, want, got, from)
	}
}

func TestRoutesTo(t *testing.T) {
	for to, want := range map[string]bool{"dw.orders": true, "new.t": true, "shop.b": true, "shop.a": false, "shop.people": false} {
		assert.Equal(t, want, example.RoutesTo(ddl.Name(pattern(to))), to)
	}
}

func TestOverlappingRoutes(t *testing.T) {
	for pair, overlaps := range map[[2]string]bool{
		{"a.*", "*.b"}: true, {"s_*.t", "*_1.t"}: true, {"a?.t", "A1.t"}: true, {"a*x.t", "a*y.t"}: false, {"a.t", "a.u"}: false, {"a?.t", "a??.t"}: false,
	} {
		err := Route{From: pattern(pair[0]), To: pattern("x.y")}.Check([]Route{{From: pattern(pair[1])}})
		assert.Equal(t, overlaps, err != nil, pair)
	}
}

func TestCascades(t *testing.T) {
	name := func(text string) ddl.Name { return ddl.Name(pattern(text)) }
	assert.NoError(t, example.CheckCascade(name("shop.p"), name("shop.c"), true, true))
	assert.NoError(t, example.CheckCascade(name("shop.audit"), name("shop.c"), false, true))
	assert.ErrorContains(t, example.CheckCascade(name("shop.tmp_p"), name("shop.c"), true, false), "cut")
	assert.ErrorContains(t, example.CheckCascade(name("shop.audit"), name("shop.c"), true, false), "filter")
}
