package collector

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/status"
)

func TestEverySeriesHasTheLabelsOfItsSubject(t *testing.T) {
	s := everything()
	topology := &s.Topologies[0]
	topology.Labels = status.Labels{"of": "topology"}
	topology.Servers[0].Labels = status.Labels{"of": "server", "zone": `"a"`}
	topology.Replicas[0].Labels = topology.Servers[0].Labels
	topology.Servers[0].Lost.Value = 0 // The replica has this series.
	for line := range strings.Lines(scrape(t, s)) {
		switch {
		case strings.HasPrefix(line, "#"):
		case strings.Contains(line, `server="`):
			assert.Regexp(t, `of="server".*zone="\\"a\\""`, line)
		default:
			assert.Contains(t, line, `of="topology"`)
		}
	}
}

func TestServersOfOneScrapeMayHaveDifferentLabelNames(t *testing.T) {
	text := scrape(t, status.Status{Topologies: []status.Topology{
		{Name: "a", Servers: []status.Server{{Name: "db1", Labels: status.Labels{"dc": "fra"}}, {Name: "db2"}}},
		{Name: "b", Servers: []status.Server{{Name: "db1", Labels: status.Labels{"team": "pay"}}}},
	}})
	assert.Contains(t, text, `truelag_server_up{dc="fra",server="db1",topology="a"} 0`)
	assert.Contains(t, text, `truelag_server_up{server="db2",topology="a"} 0`)
	assert.Contains(t, text, `truelag_server_up{server="db1",team="pay",topology="b"} 0`)
}

func TestEveryLabelThatAScrapeHasIsReserved(t *testing.T) {
	s := everything()
	s.Topologies[0].Labels = nil
	s.Topologies[0].Servers[0].Labels = nil
	s.Topologies[0].Replicas[0].Labels = nil
	names := regexp.MustCompile(`[{,](\w+)="`).FindAllStringSubmatch(scrape(t, s), -1)
	assert.NotEmpty(t, names)
	for _, name := range names {
		assert.ErrorContains(t, CheckLabelName(name[1]), "reserved")
	}
}
