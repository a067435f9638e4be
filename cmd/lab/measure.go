package main

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truelag/truelag/internal/lab"
)

func versionNames() (names []string) {
	for _, v := range lab.AllVersions {
		names = append(names, string(v))
	}
	return names
}

// quantile is by nearest rank.
func quantile[T ~float64 | ~int64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[max(0, int(math.Ceil(q*float64(len(values))))-1)]
}

// tableRow prints a row of a Markdown table.
func tableRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func tableHead(title string, cells ...string) {
	fmt.Printf("\n%s\n\n", title)
	tableRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func milliseconds(d time.Duration) string {
	if d.Abs() >= 10*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1e3)
}

// fetch reads a page over a kept connection, as Prometheus does.
func fetch(r *run, url string) string {
	resp, err := http.Get(url)
	lab.Must(r, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	lab.Must(r, err)
	return string(body)
}

// sumOf adds up the series of a metrics page that start with prefix. None gives 0.
func sumOf(page, prefix string) (sum float64) {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum
}

// processCPU reads another process's CPU clock, which is finer than the ticks in /proc.
func processCPU(r *run, pid int) time.Duration {
	const scheduled = 2
	var ts unix.Timespec
	lab.Must(r, unix.ClockGettime(int32(^pid<<3|scheduled), &ts))
	return time.Duration(ts.Nano())
}

func threadCPU(r *run, pid int, thread uint64) (spent time.Duration) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/schedstat", pid, thread))
	lab.Must(r, err)
	_, err = fmt.Sscan(string(text), &spent)
	lab.Must(r, err)
	return spent
}

// peakMiB is the most memory that a process has had resident.
func peakMiB(r *run, pid int) float64 {
	f, err := os.Open(fmt.Sprintf("/proc/%d/status", pid))
	lab.Must(r, err)
	defer f.Close()
	var kib float64
	for lines := bufio.NewScanner(f); lines.Scan() && kib == 0; {
		_, _ = fmt.Sscanf(lines.Text(), "VmHWM: %f", &kib)
	}
	return kib / 1024
}

func startTruelag(r *run, config string) *lab.Exporter {
	return lab.StartExporter(r, truelag(), "--config.file="+lab.WriteFile(r, "truelag.yaml", config))
}

// replicated is a source under load, and a read-only replica with a serial applier behind a link.
type replicated struct {
	source, replica *lab.Server
	link            *lab.Link
	load            *lab.Load
}

func startReplicated(r *run, v lab.Version, flags ...string) replicated {
	servers := lab.StartAll(r, v, 2, flags...)
	p := replicated{source: servers[0], replica: servers[1], link: lab.NewLink(r, servers[0].Address)}
	p.replica.Exec("SET GLOBAL read_only = ON")
	p.replica.FollowOn(p.source, lab.Channel{Via: p.link})
	p.replica.SetApplierWorkers(0)
	p.load = lab.StartLoad(r, p.source)
	p.replica.CatchUp(p.source)
	return p
}

// watched starts truelag on the pair, and waits until it finds all well.
func (p replicated) watched(r *run) *lab.Exporter {
	e := startTruelag(r, lab.Config(p.source, p.replica))
	lab.Wait(r, "truelag to find the replica caught up", func() bool { return caughtUp(e.Replica(p.replica.Name())) })
	return e
}
