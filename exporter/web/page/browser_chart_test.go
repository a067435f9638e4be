package page

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab/browser"
	"github.com/truelag/truelag/internal/lag"
)

const (
	db3Page = "?topology=shop&server=db3"
	readout = `$(".readout").textContent.trim()`
)

// pointAt returns the place on the first chart of the middle of a second, in a range that ends now.
func (s *site) pointAt(ago, span time.Duration) browser.Point {
	return s.PointIn(".u-over", 1-(ago-time.Second/2).Seconds()/span.Seconds())
}

// hasLagLine reports whether the first chart has the colour of true lag anywhere at a time of its last 15 minutes.
func (s *site) hasLagLine(ago time.Duration) bool {
	x := s.pointAt(ago, lag.HistorySpan).X
	return s.Eval(fmt.Sprintf(`(canvas => {
		const column = canvas.getContext("2d").getImageData(%f - canvas.getBoundingClientRect().left, 0, 1, canvas.height).data;
		return column.some((red, i) => i %% 4 == 0 && column[i + 2] > red + 120 && column[i + 3] > 200);
	})($("lag-chart canvas"))`, x)) == "true"
}

func TestAChartGivesItsFiguresAtAnyMoment(t *testing.T) {
	t.Parallel()
	chromium := browser.Open(t, "about:blank")
	run := func(name, query string, test func(*testing.T, *site)) {
		t.Run(name, func(t *testing.T) {
			s := openSite(t, chromium, incident())
			s.show(query)
			test(t, s)
			assert.Empty(t, s.Eval("problems"))
		})
	}

	run("by pointer, on every chart at once", "?span=3m", func(t *testing.T, s *site) {
		s.Hover(s.pointAt(30*time.Second, 3*time.Minute))
		s.refresh()
		assert.Equal(t, "02:59:30 true lag 30.0s Seconds_Behind 0s false zero", s.Eval(readout))
		assert.Equal(t, "30.0s,30.0s,0s,0s", s.Eval(`$$(".readout .true b").map(b => b.innerText)`))
		s.Screenshot("cursor")
		s.Hover(s.PointIn("#home", 0.5))
		assert.Empty(t, s.Eval(readout))
	})
	run("by touch", "?span=3m", func(t *testing.T, s *site) {
		s.BecomePhone()
		s.Await(`$("lag-chart canvas").clientWidth < 360`)
		p := s.pointAt(30*time.Second, 3*time.Minute)
		s.Do(chromedp.TapXY(p.X, p.Y))
		s.refresh()
		assert.Regexp(t, `^02:59:3[01] true lag 30.[05]s`, s.Eval(readout), "the figures stay after the finger has lifted")
		s.Screenshot("touch")

		p = s.PointIn(".card[data-server=db4] .u-over", 0.75)
		s.Do(chromedp.TapXY(p.X, p.Y))
		s.Await(`document.activeElement.ariaLabel.includes("db4")`)
		assert.Regexp(t, `^02:59:1[456] `, s.Eval(readout), "a tap on another chart")
	})
	run("by keyboard", db3Page, func(t *testing.T, s *site) {
		s.Eval(`$(".card h3 a").focus()`)
		s.Type(kb.Tab + "p")
		assert.Equal(t, "02:53:40 true lag 20.0s Seconds_Behind 20.0s", s.Eval(readout))
		s.refresh()
		s.Type(kb.ArrowLeft + kb.ArrowLeft + kb.ArrowRight)
		assert.Equal(t, "02:53:39 true lag 19.0s Seconds_Behind 19.0s", s.Eval(`document.activeElement.ariaValueText.trim()`))
		s.Type(kb.End)
		assert.Equal(t, "02:59:59 true lag 0s Seconds_Behind 0s", s.Eval(readout))
		s.Type("p" + kb.Enter)
		s.Await(`$("#range summary").innerText == "02:51:47 – 02:55:33"`)
		s.Type(kb.ArrowLeft)
		assert.Contains(t, s.Eval(readout), "02:53:39", "the chart keeps the focus and its cursor")
		s.Eval("history.back()")
		s.Await(`$("#range summary").innerText == "02:45:00 – 03:00:00"`)
	})
	run("unknown lag is a gap", db3Page, func(t *testing.T, s *site) {
		assert.True(t, s.hasLagLine(100*time.Second))
		assert.False(t, s.hasLagLine(210*time.Second))
		s.Hover(s.pointAt(210*time.Second, lag.HistorySpan))
		assert.Contains(t, s.Eval(readout), "true lag unknown")
	})
	run("a day back", db3Page+"&span=24h", func(t *testing.T, s *site) {
		s.Hover(s.pointAt(5*time.Hour, 24*time.Hour))
		assert.Equal(t, "Feb 28 22:00, peak true lag 30.0s Seconds_Behind 30.0s", s.Eval(readout))
		s.Hover(s.pointAt(450*time.Minute, 24*time.Hour))
		assert.Regexp(t, `^19:[23].* no reading$`, s.Eval(readout))
	})
	run("a drag zooms in", db3Page+"&filter=db&span=15m", func(t *testing.T, s *site) {
		end := s.pointAt(5*time.Minute, lag.HistorySpan)
		s.Press(s.pointAt(7*time.Minute, lag.HistorySpan))
		s.DragTo(end)
		s.Release(end)
		s.Await(`$("#unpin") && $(".watched")`)
		assert.Regexp(t, `^\?topology=shop&server=db3&filter=db&from=2026-03-01T02:5[23]:..Z&to=2026-03-01T02:5[45]:..Z$`, s.Eval("location.search"))
	})
	run("a drag that leaves the chart ends at its edge", db3Page+"&span=15m", func(t *testing.T, s *site) {
		outside := s.PointIn(".u-over", 1.1)
		outside.Y += 200
		s.Press(s.pointAt(5*time.Minute, lag.HistorySpan))
		s.DragTo(outside)
		s.Release(outside)
		s.Await(`$("#unpin")`)
		assert.Regexp(t, `^02:5(4:59|5:0\d) – 03:00:00$`, s.Eval(`$("#range summary").innerText`))
	})
	run("nothing covers the form for a range on a phone", "", func(t *testing.T, s *site) {
		s.BecomePhone()
		s.Click("#range summary")
		covered := `$$(".hop, .dot, #range summary").map(e => {
			const box = e.getBoundingClientRect(), form = $("#range form").getBoundingClientRect();
			const [x, y] = [box.left + 4, box.top + box.height / 2];
			const isUnderForm = x > form.left && x < form.right && y > form.top && y < form.bottom;
			return isUnderForm && (e.matches("summary") || !document.elementFromPoint(x, y).closest("form")) ? e.outerHTML : "";
		}).join("")`
		assert.Empty(t, s.Eval(covered))
		s.Screenshot("range-phone")
	})
	run("names of episodes cover no spike and no other name", db3Page, func(t *testing.T, s *site) {
		names := `$$(".lane span").map(e => e.getBoundingClientRect()).filter(box => box.width > 0)`
		assert.Equal(t, "3", s.Eval(names+".length"))
		assert.Equal(t, "false", s.Eval(`(boxes => boxes.some(a => boxes.some(b =>
			a != b && a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom && b.top < a.bottom)))
			([...`+names+`, $(".u-over").getBoundingClientRect()])`))
		s.Click(`.lane a[href$="=lock"] span`)
		s.Await(`$("#blocker")?.innerText.includes("812")`)
	})
	run("in the user's time zone", db3Page, func(t *testing.T, s *site) {
		_, err := chromedp.Call(s.Context(), emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
		require.NoError(t, err)
		s.Click("#zone")
		s.Await(`$("#zone").innerText == "12:00:00 JST"`)
		s.Eval(`$(".frame").focus()`)
		s.Type("p")
		assert.Contains(t, s.Eval(readout), "11:53:40 true lag 20.0s")

		s.show("")
		s.Await(`location.search == "?tz=Asia%2FTokyo" && $("#event-list time").innerText == "11:58:31"`)
	})
}

func TestTwoHundredReplicasStayUsable(t *testing.T) {
	t.Parallel()
	s := openSite(t, browser.Open(t, "about:blank"), largeFleet(1, 200))
	s.show("")
	assert.Equal(t, "201", s.Eval(`$$(".row").length`))

	const row = ".row[data-server=db150]"
	s.Hover(s.PointIn(row+" a", 0.5))
	s.Eval(`$("` + row + ` a").focus()`)
	before := s.placeOf(row)
	for _, name := range []string{"db7", "db150", "db199"} {
		s.set(behind(name, "db1", lag.Stopped, lag.CauseThreadStopped, 9))
	}
	s.refresh()
	assert.Equal(t, before, s.placeOf(row))
	assert.Equal(t, "db150", s.Eval("document.activeElement.innerText"))
	t.Log("a refresh takes", s.Eval(`await (async (start) => { await (await import("./page/refresh.js")).refresh();
		return Math.round(performance.now() - start) })(performance.now())`), "ms")

	s.Click("#tally-stopped")
	s.Await(`$$(".row:not(.context)").map(r => r.dataset.server) == "db7,db150,db199"`)
	assert.Empty(t, s.Eval("problems"))
}
