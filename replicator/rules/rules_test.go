package rules

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/replicator/ddl"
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
		"shop._cards_old": "excluded", "shop._cards_new": "shop._cards_new",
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

func TestRewrite(t *testing.T) {
	for text, want := range map[string]string{
		"alter table t add c int":                                  "alter table t add c int",
		"ALTER TABLE tmp_1 ADD c INT":                              "excluded",
		"ALTER TABLE old.t ADD FOREIGN KEY (c) REFERENCES p (id)":  "ALTER TABLE `new`.`t` ADD FOREIGN KEY (c) REFERENCES `new`.`p` (id)",
		"DROP TABLE t, tmp_1, audit, old.t":                        "DROP TABLE `shop`.`t`, `new`.`t`",
		"TRUNCATE audit":                                           "filter",
		"CREATE TABLE shard_2.orders (id INT)":                     "CREATE TABLE IF NOT EXISTS `dw`.`orders` (id INT)",
		"ALTER TABLE shard_2.orders ADD c INT":                     "ALTER TABLE `dw`.`orders` ADD c INT",
		"TRUNCATE shard_2.orders":                                  "stop: merge",
		"DROP DATABASE shard_2":                                    "stop: routes",
		"DROP DATABASE old":                                        "DROP DATABASE `new`",
		"CREATE DATABASE other":                                    "excluded",
		"RENAME TABLE t TO tmp_1":                                  "stop: only one",
		"RENAME TABLE t TO tmp_1, u TO t, tmp_1 TO u":              "RENAME TABLE t TO tmp_1, u TO t, tmp_1 TO u",
		"RENAME TABLE a TO _a_del, _a_gho TO a":                    "RENAME TABLE `shop`.`b` TO `shop`.`_b_del`, `shop`.`_b_gho` TO `shop`.`b`",
		"CREATE TRIGGER g AFTER INSERT ON tmp_1 FOR EACH ROW DO 1": "excluded",
		"DROP TRIGGER g":                                           "DROP TRIGGER IF EXISTS g",
		"CREATE PROCEDURE crm.p() DO 1":                            "excluded",
		"GRANT SELECT ON shop.* TO a":                              "account",
		"DELETE FROM tmp_1":                                        "excluded",
		"DELETE FROM t":                                            "stop: statement format",
	} {
		s := ddl.Parse(text, "shop", ddl.Dialect{})
		reason, err := example.Rewrite(s)
		if problem, stops := strings.CutPrefix(want, "stop: "); stops {
			assert.ErrorContains(t, err, problem, text)
			continue
		}
		require.NoError(t, err, text)
		if reason == "" {
			reason = Reason(strings.Join(strings.Fields(s.Text()), " "))
		}
		assert.Equal(t, want, string(reason))
	}
}

func TestCascades(t *testing.T) {
	name := func(text string) ddl.Name { return ddl.Name(pattern(text)) }
	assert.NoError(t, example.CheckCascade(name("shop.p"), name("shop.c"), true, true))
	assert.NoError(t, example.CheckCascade(name("shop.audit"), name("shop.c"), false, true))
	assert.ErrorContains(t, example.CheckCascade(name("shop.tmp_p"), name("shop.c"), true, false), "cut")
	assert.ErrorContains(t, example.CheckCascade(name("shop.audit"), name("shop.c"), true, false), "filter")
}
