package page

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab/browser"
	"github.com/truelag/truelag/internal/lag"
)

// site serves a fixture under a path prefix, as a proxy would. So every test in a browser also shows that links are relative.
type site struct {
	*fixture
	browser.Tab
	url string
	// If this is set, it answers in truelag's place.
	intercept atomic.Pointer[http.HandlerFunc]
}

func openSite(t *testing.T, chromium browser.Tab, f *fixture) *site {
	s := &site{fixture: f}
	truelag := http.StripPrefix("/db/truelag", handlerOf(f))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if other := s.intercept.Load(); other != nil {
			(*other)(w, req)
		} else {
			truelag.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/db/truelag/"
	s.Tab = chromium.NewTab(t)
	return s
}

func (s *site) show(query string) {
	s.Visit(s.url + query)
	s.Await(`$(".watched")`)
}

// refresh saves a test the wait for the next refresh.
func (s *site) refresh() { s.Eval(`await (await import("./page/refresh.js")).refresh()`) }

// lowContrast lists the texts whose contrast is below the 4.5:1 of WCAG. A canvas turns any CSS colour into numbers.
const lowContrast = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const luminance = (colours) => {
		for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => v <= 10 ? v / 3294.6 : ((v / 255 + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const backgrounds = (e) => e ? [...backgrounds(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	return $$("body *").filter(e => [...e.childNodes].some(n => n instanceof Text && n.data.trim())).filter(e => {
		const ratio = luminance([getComputedStyle(e).color]) / luminance(backgrounds(e));
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map(e => e.textContent);
})()`

const (
	sidewaysScroll = `Math.max(0, document.documentElement.scrollWidth - document.documentElement.clientWidth)`
	foreignFiles   = `performance.getEntriesByType("resource").map(r => r.name).filter(url => !url.startsWith(location.origin + "/db/truelag/"))`
)

// Run this with -screenshots=DIR to look at each page.
func TestEveryPageIsReadableInLightInDarkAndOnAPhone(t *testing.T) {
	t.Parallel()
	chromium := browser.Open(t, "about:blank")
	large := largeFleet(1, 200)
	large.set(behind("db150", "db1", lag.Stalled, lag.CauseLockWait, 31))
	for _, c := range []struct {
		name, query string
		fixture     *fixture
	}{
		{"front", "", incident()},
		{"day", "?topology=shop&server=db3&span=24h", incident()},
		{"episode", "?episode=big", incident()},
		{"episodes", "?view=episodes", incident()},
		{"shapes", "", everyShape()},
		{"pipelines", "?topology=moves&filter=pipeline", everyShape()},
		{"large", "", large},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := openSite(t, chromium, c.fixture)
			s.show(c.query)
			for _, theme := range []string{"dark", "light"} {
				s.Eval(fmt.Sprintf(`document.documentElement.dataset.theme = %q`, theme))
				assert.Empty(t, s.Eval(lowContrast), theme)
				s.Screenshot(c.name + "-" + theme)
			}
			assert.Equal(t, "0", s.Eval(sidewaysScroll))

			s.BecomePhone()
			s.refresh()
			s.Await(`$$("lag-chart canvas").every(c => c.clientWidth > 280 && c.clientWidth < 360)`)
			assert.Equal(t, "360,0", s.Eval(`[innerWidth, `+sidewaysScroll+`]`), "a phone scrolls sideways")
			s.Screenshot(c.name + "-phone")
			assert.Empty(t, s.Eval(foreignFiles))
			assert.Empty(t, s.Eval("problems"))
		})
	}
}
