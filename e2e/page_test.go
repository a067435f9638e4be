package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the status page")

// otherSite is a name that the browser resolves to 127.0.0.1, as it would after DNS rebinding.
const otherSite = "other-site.test"

// tab is a page in a headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) tab {
	// Debian's chromium command is a script that works only where the package is installed.
	program := lab.Command(t, lab.DebianFile(t, "usr/lib/chromium/chromium"))
	for i, setting := range program.Env {
		if strings.HasPrefix(setting, "LD_LIBRARY_PATH=") {
			program.Env[i] += ":" + lab.DebianFile(t, "usr/lib/*/pulseaudio") // One of Chromium's libraries is there.
		}
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program.Path), chromedp.Env(program.Env...), chromedp.WSURLReadTimeout(lab.WaitTimeout),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium does not start as root otherwise.
		chromedp.Flag("host-resolver-rules", "MAP "+otherSite+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, name := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(name, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 900), chromedp.Navigate(url)))
	return tab{t, ctx}
}

// eval returns the value of JavaScript, as text. $ is querySelector.
func (p tab) eval(js string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("($ => String("+js+"))(s => document.querySelector(s))"))
	require.NoError(p.t, err, js)
	return value
}

func (p tab) await(js string) {
	p.t.Helper()
	if !lab.Poll(func() bool { return p.eval("Boolean("+js+")") == "true" }) {
		p.t.Fatalf("never true: %s\n%s", js, p.eval("document.body.innerText"))
	}
}

func (p tab) screenshot(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

func TestStatusPageDuringASlowLink(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 3)
	source := servers[0]
	replica := servers[1]
	target := servers[2]
	link := followOverLink(t, replica, source)
	lab.StartLoad(t, source)
	exporter := startExporter(t, lab.Config(source, replica)+"    inspect: true\n    heartbeat: {table: percona.heartbeat, write: true}\n"+pipelineKeys(target.Address))

	// The page is loaded only once. Everything after that must arrive by its own refreshing.
	page := openTab(t, exporter.URL)
	page.await(`$("#tally").innerText.includes("2 caught up") && $("#findings .empty")`)
	page.await(`/QPS\s+[1-9][\d,]* of an ideal/.test($("[data-server=dw]").innerText)`)

	link.Slow(quarterRate)
	card := fmt.Sprintf(`$(".card:first-child[data-server=%s]")`, replica.Name())
	page.await(card + `?.innerText.includes("slow receive") && parseFloat(` + card + `.querySelector(".lag").innerText) > 3`)
	page.await(card + `?.querySelector(".chart .name")?.textContent == "false zero" && $(".finding")?.dataset.code == "slow_receive"`)
	// Lag rises across the chart, and the server's own figure lies below it.
	page.await(card + `?.querySelector("path.true").getBBox().height > 60 && ` + card + `.querySelector("path.heartbeat").getBBox().height > 0`)
	assert.Contains(t, page.eval(`$("#episodes").innerText`), "going on")
	assert.Equal(t, "", page.eval(`performance.getEntriesByType("resource").map(r => r.name).filter(n => !n.startsWith(location.origin))`))
	page.screenshot("light")

	background := `getComputedStyle(document.body).backgroundColor`
	light := page.eval(background)
	page.eval(`$("#theme").click()`)
	assert.NotEqual(t, light, page.eval(background))
	page.screenshot("dark")

	require.NoError(t, chromedp.Do(page.ctx, chromedp.EmulateViewport(360, 740)))
	assert.Equal(t, "0", page.eval(`document.documentElement.scrollWidth - document.documentElement.clientWidth`), "a phone scrolls sideways")
	page.screenshot("phone")

	require.NoError(t, chromedp.Do(page.ctx, chromedp.SendKeys(chromedp.CSS("#filter"), "pipeline")))
	assert.Equal(t, "dw", page.eval(`[...document.querySelectorAll(".card:not([hidden])")].map(c => c.dataset.server)`))

	exporter.Signal(syscall.SIGSTOP)
	page.await(`$("body.stale #stale:not([hidden])")?.innerText.includes("s old")`)
	page.screenshot("stale")
	exporter.Signal(syscall.SIGCONT)
	page.await(`$("body:not(.stale) #stale[hidden]") && $(".card[hidden]")`)
}
