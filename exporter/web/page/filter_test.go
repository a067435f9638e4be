package page

import (
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheFilterNarrowsEveryPartOfThePage(t *testing.T) {
	for filter, want := range map[string]struct{ cards, findings, events string }{
		"":                {"db2 db4 db3 dw", "slow_receive false_zero upstream", "slow receive, big transaction, lock wait, lock wait"},
		"db1":             {"db2 db3 dw", "slow_receive false_zero upstream", "slow receive, big transaction, lock wait, lock wait"},
		"SHOP/db2":        {"db2", "slow_receive false_zero upstream", "slow receive"},
		"db3":             {"db3", "", "big transaction, lock wait, lock wait"},
		"false zero":      {"db2", "slow_receive false_zero upstream", "slow receive"},
		"falling_behind":  {"db2 db4", "slow_receive false_zero upstream", "slow receive"},
		"lock wait":       {"", "", "lock wait, lock wait"},
		"shop.orders":     {"", "", "big transaction"},
		"db3:3306":        {"db3", "", "big transaction, lock wait, lock wait"},
		"connection 812":  {"", "", "lock wait"},
		"pipeline":        {"dw", "", ""},
		"dc=fra":          {"db2", "slow_receive false_zero upstream", "slow receive"},
		"dc=fr":           {"", "", ""},
		"db3:3306 caught": {"db3", "", ""},
	} {
		page := incident().get(t, "/?filter="+url.QueryEscape(filter))
		var codes []string
		for _, finding := range page.all(".finding") {
			codes = append(codes, finding.attribute("data-code"))
		}
		assert.Equal(t, want.cards, strings.Join(page.servers(".card"), " "), filter)
		assert.Equal(t, want.findings, strings.Join(codes, " "), filter)
		assert.Equal(t, want.events, strings.Join(page.first("#event-list").texts("a"), ", "), filter)
	}
}

func TestAFilterThatMatchesNothingSaysSo(t *testing.T) {
	page := incident().get(t, "/?filter=nothing")
	assert.Equal(t, "No server or pipeline matches “nothing” now. Clear the filter", page.first("#no-match").text())
	assert.Equal(t, "No finding matches the filter. Show 3 more", page.first("#hidden-findings").text())
	assert.Equal(t, "No episode matches the filter.", page.first("#no-events").text())
}

func TestEachCountInTheHeaderLeadsToItsReplicas(t *testing.T) {
	f := everyShape()
	for _, pill := range f.get(t, "/").first("#tally").all("a") {
		page := f.get(t, pill.attribute("href"))
		count, _, _ := strings.Cut(pill.text(), " ")
		rows := len(page.all(".row")) - len(page.all(".context")) - len(page.all(".heading"))
		assert.Equal(t, count, strconv.Itoa(rows), pill.text())
	}
}
