package page

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lag"
)

func TestTheAddressChoosesTheTimeRange(t *testing.T) {
	const lastQuarter = "02:45:00 – 03:00:00"
	for query, want := range map[string]struct{ label, mistake string }{
		"":                                    {label: lastQuarter},
		"span=1h":                             {label: "02:00:00 – 03:00:00"},
		"span=24H":                            {label: "Feb 28 03:00:00 – Mar 1 03:00:00"},
		"span=1d&tz=utc":                      {label: "Feb 28 03:00:00 – Mar 1 03:00:00"},
		"span=90s":                            {label: "02:58:30 – 03:00:00"},
		"from=2026-03-01T02:30:00Z":           {label: "02:30:00 – 03:00:00"},
		"to=2026-03-01T01:00:00Z&span=1h":     {label: "00:00:00 – 01:00:00"},
		"from=1772330400000&to=1772330460":    {label: "02:00:00 – 02:01:00"},
		"from=2026-03-01T03:30:00+01:00":      {label: "02:30:00 – 03:00:00"},
		"from=2026-03-01+11:00&tz=Asia/Tokyo": {label: "11:00:00 – 12:00:00"},
		"from=2020-01-01T00:00":               {label: "Feb 28 03:00:00 – Mar 1 03:00:00"},
		"span=nonsense":                       {lastQuarter, "span=nonsense is not a time from 10s to 24h"},
		"span=48h":                            {lastQuarter, "span=48h is not a time from 10s to 24h"},
		"to=yesterday":                        {lastQuarter, "to=yesterday is not a time such as 2026-03-01T14:05:00Z"},
		"from=2026-03-02T00:00":               {lastQuarter, "from=2026-03-02T00:00 is not before the end of the range"},
		"tz=Mars":                             {lastQuarter, "tz=Mars is not a zone such as Europe/Berlin"},
	} {
		page := incident().get(t, "/?"+query)
		assert.Equal(t, want.label, page.first("summary").text(), query)
		if want.mistake == "" {
			assert.Empty(t, page.texts(".mistake"), query)
		} else {
			assert.Equal(t, []string{want.mistake + ". The page uses its default."}, page.texts(".mistake"))
		}
	}
}

func TestLinksKeepTheFilterTheRangeAndTheZone(t *testing.T) {
	page := incident().get(t, "/?topology=shop&filter=db2+fra&span=1h&tz=Asia/Tokyo")
	const kept = "./?topology=shop&filter=db2+fra"
	for id, want := range map[string]string{
		"#home":    "./?filter=db2+fra&span=1h&tz=Asia/Tokyo",
		"#pin":     kept + "&from=2026-03-01T02:00:00Z&to=2026-03-01T03:00:00Z&tz=Asia/Tokyo",
		"#earlier": kept + "&from=2026-03-01T01:30:00Z&to=2026-03-01T02:30:00Z&tz=Asia/Tokyo",
		"#later":   kept + "&span=1h&tz=Asia/Tokyo",
		"#wider":   kept + "&span=2h&tz=Asia/Tokyo",
	} {
		assert.Equal(t, want, page.first(id).attribute("href"))
	}
	assert.Equal(t, "./?topology=shop&server=db2&filter=db2+fra&span=1h&tz=Asia/Tokyo", page.first(".card").first("a").attribute("href"))
}

func TestTheDefaultRangeFitsAShortHistory(t *testing.T) {
	f := fixtureOf(healthy("db2", "db1"))
	f.lagAt = func(_ string, ago time.Duration) (lag.Point, bool) { return pointOf(0, 0), ago <= 2*time.Minute }
	assert.Equal(t, "02:57:00 – 03:00:00", f.get(t, "/").first("summary").text())
	assert.Equal(t, "02:45:00 – 03:00:00", f.get(t, "/?span=15m").first("summary").text())
}

func TestFormatDuration(t *testing.T) {
	for _, text := range []string{"0s", "10s", "1m", "10m", "1m30s", "1h", "1h10m", "1h5s", "10h", "24h"} {
		d, err := time.ParseDuration(text)
		assert.NoError(t, err)
		assert.Equal(t, text, formatDuration(d))
	}
}
