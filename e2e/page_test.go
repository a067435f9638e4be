package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lab/browser"
)

// These tests show the page real servers. Those in exporter/web/page cover its controls, its looks and large fleets.

// pageTree is JavaScript for the rows of the page's trees, each as LEVEL:NAME:STATE.
const pageTree = `$$(".row").map(r => [r.ariaLevel, r.dataset.server ?? r.innerText, r.querySelector(".state")?.innerText].join(":")).join(", ")`

// numberedConfig calls the servers db1, db2 and so on.
func numberedConfig(servers ...*lab.Server) string {
	var names []string
	for i, s := range servers {
		names = append(names, "name: "+s.Name()+",", fmt.Sprintf("name: db%d,", i+1))
	}
	return strings.NewReplacer(names...).Replace(lab.Config(servers...))
}

func TestStatusPageDuringAndAfterAnIncident(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 3)
	source, replica, target := servers[0], servers[1], servers[2]
	link := followOverLink(t, replica, source)
	load := lab.StartLoad(t, source)
	config := numberedConfig(source, replica) + "    inspect: true\n    heartbeat: {table: percona.heartbeat, write: true}\n"
	exporter := startRemembering(t, config+pipelineKeys(target.Address))

	// The page is loaded only once. Everything after that must arrive by its own refreshing.
	page := browser.Open(t, exporter.URL)
	page.Await(`$("#tally").innerText == "2 caught up" && $("#headline.good") && $("#no-findings")`)
	page.Await(`/QPS\s+[1-9][\d,]* of an ideal/.test($(".pipeline").innerText)`)
	assert.Equal(t, "1:db1:origin, 2:db2:caught up, 2:dw:caught up", page.Eval(pageTree))

	blocker := load.Block(replica)
	const lockWaitRow = `$$(".event").find(e => e.innerText.includes("lock wait"))`
	page.Await(`/going on for ([3-9]|\d\d)s[^]*blocked by connection/.test(` + lockWaitRow + `.innerText)`)
	held := exporter.Replica("db2")
	blocker.Close()
	page.Await(lockWaitRow + `.innerText.includes("lasted")`)
	lockWait := page.Eval(lockWaitRow + `.querySelector("a").href`)

	link.Slow(quarterRate)
	page.Await(`$(".card").dataset.server == "db2" && $(".card .tags").innerText.includes("false zero") && $(".finding")?.dataset.code == "slow_receive"`)
	page.Await(`parseFloat($(".row[data-server=db2] .hop").innerText) > 8`)
	page.Screenshot("slow-link")
	page.Eval(`$(".frame").focus()`)
	page.Type(kb.End)
	assert.Regexp(t, `^\d\d:\d\d:\d\d true lag ([4-9]|\d\d)\.\ds heartbeat [\d.]+s Seconds_Behind`, page.Eval(`$(".readout").textContent`))

	exporter.Signal(syscall.SIGSTOP)
	page.Await(`$("body.stale") && document.title.startsWith("Stale")`)
	exporter.Signal(syscall.SIGCONT)
	page.Await(`$("body:not(.stale)")`)
	assert.Empty(t, page.Eval("problems"))

	// The link from the chat still opens after a restart, with its curve from the state file.
	exporter.stop(t)
	exporter.restart()
	page.Visit(lockWait)
	page.Await(`$(".frame")`)
	assert.Equal(t, fmt.Sprintf("lock wait,connection %d on db2,%s", held.Blocker, held.Transaction),
		page.Eval(`$$("#cause dd, #blocker dd, #transaction dd").map(e => e.innerText)`))
	page.Eval(`$(".frame").focus()`)
	page.Type("p")
	assert.Regexp(t, `true lag ([2-9]|\d\d)\.\ds`, page.Eval(`$(".readout").textContent`))
	page.Screenshot("lock-wait")
}

func TestStatusPageFollowsACopyAndThenItsFailure(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MariaDB, 2)
	source, target := servers[0], servers[1]
	source.ExecUnlogged(`CREATE DATABASE shop; CREATE TABLE shop.orders (id INT PRIMARY KEY, pad CHAR(200));
		INSERT INTO shop.orders SELECT seq, REPEAT('x', 200) FROM shop.seq_1_to_50000; ANALYZE TABLE shop.orders`)
	link := lab.NewLink(t, source.Address)
	link.Slow(100_000)
	page := browser.Open(t, "about:blank")
	config := strings.Replace(numberedConfig(source), source.Address, link.Address, 1) +
		fmt.Sprintf("    pipelines: [{name: move, target: {address: %q}, start: {copy: true}, batch: 500}]\n", target.Address)
	page.Visit(startExporter(t, config).URL)

	page.Await(`$("#copies progress").value > 0 && $("#tally").innerText == "1 copying"`)
	assert.Regexp(t, `\d+% copied 0 of 1 tables, [\d,]+ of about [\d,]+ rows`, page.Eval(`$(".copy p").innerText`))
	assert.Equal(t, "?,unknown", page.Eval(`$$("[data-server=move] :is(.peak, .lag)").map(e => e.innerText)`))
	page.Screenshot("copy")
	link.Heal()
	page.Await(`$("#headline.good") && !$("progress") && $(".stages")`)

	target.Exec("INSERT INTO shop.orders VALUES (0, 'mine')")
	source.Exec("INSERT INTO shop.orders VALUES (0, 'theirs')")
	page.Await(`$("#tally").innerText == "1 failed" && $(".pipeline.critical .error").innerText.includes("1062") && !$(".stages")`)
	assert.NotContains(t, page.Eval("document.body.innerText"), "`")
	page.Screenshot("failed")
}

func TestStatusPageDrawsARingSeveralSourcesAndAnUnlistedOne(t *testing.T) {
	t.Parallel()
	servers := lab.StartAll(t, lab.MySQL84, 3)
	a, b, c := servers[0], servers[1], servers[2]
	a.Follow(b)
	b.Follow(a)
	c.FollowOn(a, lab.Channel{Name: "a"})
	c.FollowOn(b, lab.Channel{Name: "b"})
	config := numberedConfig(servers...) + strings.Replace(numberedConfig(c), "topologies:\n  - name: lab", "  - name: only/one", 1)
	exporter := startExporter(t, config)

	page := browser.Open(t, exporter.URL+"/?topology=lab")
	page.Await(pageTree + ` == "1:db1:origin, 2:db2:caught up, 3:db1:caught up, 3:db3:caught up, 2:db3:caught up"`)
	assert.Regexp(t, `(?s)db1.*closes the ring.*db3 \[b\].*has several sources`, page.Eval(`$(".tree").innerText`))
	page.Screenshot("ring")

	page.Visit(exporter.URL + "/?topology=" + url.QueryEscape("only/one"))
	page.Await(pageTree + ` == "1:Source not listed:, 2:db1:unknown, 2:db1:unknown"`)
	assert.Equal(t, "?,?,unknown,unknown", page.Eval(`$$(".peak:not(.columns *)").concat($$(".row .lag")).map(e => e.innerText)`))
	page.Screenshot("unlisted")
}

func TestStatusPageDrawsAGaleraCluster(t *testing.T) {
	if !lab.Full() {
		t.Skip("a cluster is slow to start; `make test-full` runs this")
	}
	t.Parallel()
	nodes := lab.StartGalera(t, 2)
	page := browser.Open(t, startExporter(t, numberedConfig(nodes...)).URL)
	page.Await(pageTree + ` == "1:Galera cluster:, 2:db1:caught up, 2:db2:caught up"`)
	page.Screenshot("galera")
}
