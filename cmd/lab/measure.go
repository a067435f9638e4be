package main

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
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

// quantile uses the nearest-rank method, so it always returns one of the values.
func quantile[T ~float64 | ~int64](values []T, q float64) T {
	sorted := slices.Sorted(slices.Values(values))
	rank := int(math.Ceil(q * float64(len(values))))
	return sorted[max(0, rank-1)]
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

// sumOf adds up the series of a metrics page that start with prefix. It returns 0 if there is none.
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
	// Linux builds the id of a process's CPU clock from the inverted pid and the kind of clock.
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
func peakMiB(r *run, pid int) float64 { return float64(lab.PeakMemory(r, pid)) / (1 << 20) }

func startTruelag(r *run, config string) *lab.Exporter {
	return lab.StartExporter(r, truelag(), "--config.file="+lab.WriteFile(r, "truelag.yaml", config))
}

// aliases lists one real server under n names, each of which gets its own connections and timelines.
func aliases(r *run, name string, s *lab.Server, n int) string {
	var lines strings.Builder
	dir := lab.TempDir(r)
	for i := range n {
		alias := filepath.Join(dir, strconv.Itoa(i))
		lab.Must(r, os.Symlink(s.Socket, alias))
		fmt.Fprintf(&lines, "      - {name: %s%d, address: %q}\n", name, i, alias)
	}
	return lines.String()
}

// startSerialPair starts a source and a replica with a serial applier, so that results can be compared across versions.
func startSerialPair(r *run, v lab.Version, flags ...string) lab.Pair {
	p := lab.StartPair(r, v, lab.Channel{}, flags...)
	p.Replica.SetApplierWorkers(0)
	p.Replica.CatchUp(p.Source)
	return p
}

// watchPair starts truelag on the pair, and waits until it reports the replica as caught up.
func watchPair(r *run, p lab.Pair) *lab.Exporter {
	e := startTruelag(r, lab.Config(p.Source, p.Replica))
	lab.Wait(r, "truelag to find the replica caught up", func() bool { return caughtUp(e.Replica(p.Replica.Name())) })
	return e
}
