// Package browser drives a headless Chromium, for tests. It can reach only 127.0.0.1.
package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the status page")

// OtherSite is a name that the browser resolves to 127.0.0.1, as it would after DNS rebinding.
const OtherSite = "other-site.test"

// Tab is one page in the browser.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open starts a browser, which ends with the test, and loads a page in it.
func Open(t *testing.T, url string) Tab {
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
		chromedp.Flag("host-resolver-rules", "MAP "+OtherSite+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, name := range []string{"disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "disable-dev-shm-usage"} {
		options = append(options, chromedp.Flag(name, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab := Tab{t, allocator}.NewTab(t)
	tab.Visit(url)
	return tab
}

// NewTab opens an empty tab in the same browser, for a subtest. Its pages list their errors in the variable `problems`.
func (b Tab) NewTab(t *testing.T) Tab {
	ctx, closeTab := chromedp.NewContext(b.ctx)
	t.Cleanup(closeTab)
	tab := Tab{t, ctx}
	tab.Do(chromedp.EmulateViewport(1360, 900))
	tab.BeforeEachPage(`window.problems = [];
		addEventListener("error", e => problems.push(e.message ?? "cannot load " + e.target.outerHTML), true);
		addEventListener("unhandledrejection", e => problems.push(String(e.reason)));
		addEventListener("securitypolicyviolation", e => problems.push(e.violatedDirective + " " + e.blockedURI));`)
	return tab
}

// Context is for the calls to chromedp that Tab has no method for.
func (b Tab) Context() context.Context { return b.ctx }

// Do runs actions that must succeed.
func (b Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

// Visit loads a page.
func (b Tab) Visit(url string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(url))
}

// BeforeEachPage runs JavaScript before the scripts of each page that is loaded from now on.
func (b Tab) BeforeEachPage(js string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: js})
	require.NoError(b.t, err)
}

func evaluate[T any](b Tab, js string) (T, error) {
	const helpers = "(s => document.querySelector(s), s => [...document.querySelectorAll(s)])"
	return chromedp.Run(b.ctx, chromedp.Evaluate[T]("(async ($, $$) => "+js+")"+helpers, chromedp.EvalAwaitPromise))
}

// Eval returns the value of a JavaScript expression, as text. It may use await. $ finds one element, and $$ all, as an array.
func (b Tab) Eval(js string) string {
	b.t.Helper()
	value, err := evaluate[string](b, "String("+js+")")
	require.NoError(b.t, err, js)
	return value
}

// Await waits until the page has loaded and an expression is true. An error counts as false, because the tab may be between two pages.
func (b Tab) Await(js string) {
	b.t.Helper()
	js = `document.readyState == "complete" && Boolean(` + js + `)`
	var isTrue bool
	var err error
	if !lab.Poll(func() bool { isTrue, err = evaluate[bool](b, js); return isTrue }) {
		b.t.Fatalf("never true: %s (%v)\n%s", js, err, b.Eval("location + '\\n' + problems + '\\n' + document.body.innerText"))
	}
}

// Point is a place in the window.
type Point struct{ X, Y float64 }

// PointIn scrolls to an element, and returns a point at half its height. across is 0 at its left edge, and 1 at its right.
func (b Tab) PointIn(selector string, across float64) Point {
	b.t.Helper()
	js := fmt.Sprintf(`{ const e = $(%q); e.scrollIntoView({block: "nearest"}); const r = e.getClientRects()[0];
		return {X: r.left + r.width * %g, Y: r.top + r.height / 2} }`, selector, across)
	point, err := evaluate[Point](b, js)
	require.NoError(b.t, err, selector)
	return point
}

// Hover moves the mouse.
func (b Tab) Hover(p Point) {
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, p.X, p.Y))
}

// Press moves the mouse, and holds its left button down.
func (b Tab) Press(p Point) {
	b.Hover(p)
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, p.X, p.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// DragTo moves the mouse while its left button is down.
func (b Tab) DragTo(p Point) {
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, p.X, p.Y, chromedp.ButtonLeft))
}

// Release lets the left button go.
func (b Tab) Release(p Point) {
	b.Do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, p.X, p.Y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// Click clicks in the middle of an element.
func (b Tab) Click(selector string) {
	b.t.Helper()
	p := b.PointIn(selector, 0.5)
	b.Press(p)
	b.Release(p)
}

// Type sends keys to whatever has the focus. Package kb of chromedp names the special ones.
func (b Tab) Type(keys string) { b.Do(chromedp.KeyEvent(keys)) }

// BecomePhone gives the tab a narrow touch screen.
func (b Tab) BecomePhone() {
	b.Do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// Screenshot saves a picture of what the window shows, if the tests run with -screenshots.
func (b Tab) Screenshot(name string) {
	b.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}
