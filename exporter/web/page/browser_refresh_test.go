package page

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab/browser"
	"github.com/truelag/truelag/internal/lag"
)

// breakDB3 makes db3 the worst replica. That puts a new card, finding and event at the top of each list.
func (s *site) breakDB3() {
	s.set(behind("db3", "db1", lag.Stopped, lag.CauseApplyError, 3))
	s.add(episodeOf("error", "db3", lag.CauseApplyError, 3*time.Second, -1, 3))
}

func (s *site) mendDB2() {
	s.set(healthy("db2", "db1"))
	s.set(healthy("db4", "db2"))
}

func (s *site) placeOf(selector string) string {
	return s.Eval(fmt.Sprintf(`JSON.stringify($(%q).getBoundingClientRect())`, selector))
}

const (
	slowLinkFinding = ".finding[data-code=slow_receive]"
	lockWaitLink    = `#event-list a[href$="episode=lock"]`
	cardOrder       = `$$(".card").map(c => c.dataset.server)`
)

func TestARefreshDisturbsNothing(t *testing.T) {
	t.Parallel()
	chromium := browser.Open(t, "about:blank")
	run := func(name string, test func(*testing.T, *site)) {
		t.Run(name, func(t *testing.T) {
			s := openSite(t, chromium, incident())
			s.show("")
			test(t, s)
			assert.Empty(t, s.Eval("problems"))
		})
	}

	run("a link keeps the focus", func(_ *testing.T, s *site) {
		s.Eval(`$(".card[data-server=db3] h3 a").focus()`)
		s.breakDB3()
		s.Await(`$(".card.critical")`)
		s.Type(kb.Enter)
		s.Await(`location.search == "?topology=shop&server=db3" && $("#server-link")`)
	})
	run("a click lands on what was pressed", func(t *testing.T, s *site) {
		link := s.PointIn(lockWaitLink, 0.5)
		s.Press(link)
		s.breakDB3()
		s.Eval(`void import("./page/refresh.js").then(m => m.refresh())`)
		s.Await(`performance.getEntriesByType("resource").some(r => r.initiatorType == "fetch")`)
		assert.Equal(t, "null", s.Eval(`$(".card.critical")`))
		s.Release(link)
		s.Await(`location.search == "?episode=lock" && $("#episode")`)
	})
	run("a list under the pointer keeps its order until the pointer leaves", func(t *testing.T, s *site) {
		s.Hover(s.PointIn(lockWaitLink, 0.5))
		before := s.placeOf(lockWaitLink)
		s.breakDB3()
		s.refresh()
		assert.Equal(t, before, s.placeOf(lockWaitLink))
		assert.Equal(t, "apply error", s.Eval(`$("#event-list li:last-child a").innerText`), "news is never hidden")
		assert.Equal(t, "db3,db2,db4,dw", s.Eval(cardOrder), "the other lists are sorted")

		s.Hover(s.PointIn("#home", 0.5))
		s.refresh()
		assert.Equal(t, "apply error", s.Eval(`$("#event-list a").innerText`))
	})
	run("a selection survives, while the rest of the page goes on", func(t *testing.T, s *site) {
		evidence := slowLinkFinding + " li"
		end := s.PointIn(evidence, 0.95)
		s.Press(s.PointIn(evidence, 0.001))
		s.DragTo(end)
		s.Release(end)
		s.Hover(s.PointIn("#home", 0.5))
		const selected = "lag is 45.0s and not falling"
		require.Equal(t, selected, s.Eval(`getSelection()`))

		s.set(behind("db2", "db1", lag.FallingBehind, lag.CauseSlowReceive, 47))
		s.breakDB3()
		s.refresh()
		assert.Equal(t, selected, s.Eval(`getSelection()`))
		assert.Equal(t, selected, s.Eval(`$(".held").innerText`), "what is out of date is marked")
		assert.Equal(t, "47.0s", s.Eval(`$(".card[data-server=db2] .lag").innerText`))

		s.mendDB2()
		s.refresh()
		assert.Equal(t, selected, s.Eval(`getSelection()`))
		assert.Equal(t, "grayscale(1)", s.Eval(`getComputedStyle($("`+slowLinkFinding+`")).filter`))

		s.Click("#findings h2")
		s.refresh()
		assert.Equal(t, "", s.Eval(`$$(".held, .gone, `+slowLinkFinding+`")`))
	})
	run("a selected healthy state does not stay green", func(t *testing.T, s *site) {
		s.Eval(`getSelection().selectAllChildren(document.body)`)
		s.breakDB3()
		s.refresh()
		assert.Equal(t, "grayscale(1)", s.Eval(`getComputedStyle($("#page")).filter`))
		assert.Contains(t, s.Eval("document.title"), "shop/db3: critical")
	})
	assertNoBoxMoves := func(t *testing.T, s *site, boxes string) {
		places := fmt.Sprintf(`$$(%q).map(e => e.getBoundingClientRect().top)`, boxes)
		before := s.Eval(places)
		for _, change := range []func(){s.mendDB2, s.breakDB3} {
			change()
			s.refresh()
			assert.Equal(t, before, s.Eval(places))
		}
	}
	run("a change of state moves no box", func(t *testing.T, s *site) {
		assertNoBoxMoves(t, s, "#range, .row, .card, .pipeline, .panel")
	})
	run("nor does it on a phone", func(t *testing.T, s *site) {
		s.BecomePhone()
		assertNoBoxMoves(t, s, "#range, .row, .card, .pipeline, #findings")
	})
	run("what is being typed stays", func(t *testing.T, s *site) {
		s.Click("#range summary")
		s.Eval(`$("[name=from]").value = "2026-02-28T21:55"`)
		s.Eval(`$("[name=to]").value = "2026-02-28T22:05"`)
		s.refresh()
		s.Click("#range form button")
		s.Await(`$("#range summary").innerText == "Feb 28 21:55:00 – 22:05:00"`)
		assert.Equal(t, "30.0s", s.Eval(`$(".row[data-server=db3] .peak").innerText`))
	})
	run("the filter goes into the address", func(t *testing.T, s *site) {
		s.Click("#filter")
		s.Type("dc=f")
		s.Await(`$("#no-match")`)
		s.Type("ra")
		s.Await(cardOrder + ` == "db2"`)
		assert.Equal(t, "?filter=dc%3Dfra,filter", s.Eval(`[location.search, document.activeElement.id]`))
		s.Click(".card h3 a")
		s.Await(`$("#server-link") && $("#filter").value == "dc=fra"`)
	})
}

func TestAStalePageNeverLooksGreen(t *testing.T) {
	t.Parallel()
	chromium := browser.Open(t, "about:blank")
	const isGrey = `getComputedStyle($("#page")).filter == "grayscale(1)"`
	open := func(t *testing.T) *site { return openSite(t, chromium, fixtureOf(healthy("db2", "db1"))) }

	cached := fixtureOf(healthy("db2", "db1")).request("/").Body.String()
	for name, answer := range map[string]http.HandlerFunc{
		"truelag is dead":      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"a proxy's error":      func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad gateway", http.StatusBadGateway) },
		"a proxy's login page": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `<div id="page">Log in</div>`) },
		"a cache":              func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, cached) },
		"half a page":          func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, cached[:len(cached)/2]) },
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t)
			s.show("")
			before := s.placeOf("#headline")
			s.intercept.Store(&answer)
			s.refresh()
			s.refresh()
			assert.Equal(t, "true", s.Eval(isGrey))
			assert.Equal(t, "Stale · truelag", s.Eval("document.title"))
			assert.Regexp(t, `^Stale: this page is from 03:00:00 UTC. It is \d+ s old, because truelag does not answer.$`, s.Eval(`$("#stale").innerText`))
			assert.Equal(t, before, s.placeOf("#headline"), "the banner has moved the page")

			s.intercept.Store(nil)
			s.refresh()
			assert.Equal(t, "false,truelag,true", s.Eval(`[`+isGrey+`, document.title, $("#stale").hidden]`))
		})
	}

	t.Run("truelag hangs, and the alert is written once", func(t *testing.T) {
		s := open(t)
		s.show("")
		s.refresh()
		s.Eval(`new MutationObserver(() => window.writes = (window.writes ?? 0) + 1).observe($("[role=alert]"), {childList: true})`)
		s.intercept.Store(new(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })))
		s.Await(isGrey)
		s.Screenshot("stale")
		age := s.Eval(`$("#stale-age").innerText`)
		s.Await(fmt.Sprintf(`$("#stale-age").innerText != %q`, age))
		assert.Equal(t, "1", s.Eval("writes"))
	})
	t.Run("site data is blocked", func(t *testing.T) {
		s := open(t)
		s.BeforeEachPage(`Object.defineProperty(window, "localStorage", {get() { throw new DOMException("blocked", "SecurityError") }})`)
		s.show("")
		s.Click("#theme")
		s.set(behind("db2", "db1", lag.Stopped, lag.CauseThreadStopped, 3))
		s.Await(`$("#headline.critical") && $("[data-theme=dark]")`)
		assert.Empty(t, s.Eval("problems"))
	})
	t.Run("the script does not load", func(t *testing.T) {
		s := open(t)
		truelag := http.StripPrefix("/db/truelag", handlerOf(s.fixture))
		s.intercept.Store(new(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/db/truelag/page/merge.js" {
				http.NotFound(w, req)
			} else {
				truelag.ServeHTTP(w, req)
			}
		})))
		s.Visit(s.url)
		s.Await(isGrey + ` && getComputedStyle($("#no-script")).visibility == "visible"`)
	})
	t.Run("truelag is upgraded", func(t *testing.T) {
		s := open(t)
		s.show("")
		s.Eval(`window.isOld = true`)
		upgraded := strings.ReplaceAll(incident().request("/").Body.String(), filesVersion, "next")
		s.intercept.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			s.intercept.Store(nil)
			fmt.Fprint(w, strings.Replace(upgraded, `data-made="`, `data-made="9`, 1))
		})))
		s.Await(`!window.isOld && $(".watched")`)
	})
	t.Run("the server leaves the config", func(t *testing.T) {
		s := open(t)
		s.show("?topology=shop&server=db2")
		s.intercept.Store(new(http.HandlerFunc(http.StripPrefix("/db/truelag", handlerOf(fixtureOf(healthy("db9", "db1")))).ServeHTTP)))
		s.Await(`$("#not-found") && !$(".card") && !$(".stale")`)
		assert.Empty(t, s.Eval("problems"))
	})
}
