package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/dustin/go-humanize"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
)

var _ = register("inspect", "Time `truelag binlog` against `mysqlbinlog -v` on one large file.", func(cmd *kingpin.CmdClause) func(*run) {
	size := cmd.Flag("size", "The size of the file.").Default("1GiB").Bytes()
	return func(r *run) { benchInspect(r, int(*size)) }
})

// logCounts are what both programs must agree on.
type logCounts struct{ transactions, inserts, updates, deletes uint64 }

func benchInspect(r *run, size int) {
	path := filepath.Join(lab.TempDir(r), "binlog.000001")
	r.part(func(r *run) { recordOLTP(r, path, size) })
	mysqlbinlog := func() *exec.Cmd {
		return lab.Command(r, lab.MySQL84.Tool(r, "mysqlbinlog"), "--no-defaults", "-v", path)
	}
	// This run also brings the file into the page cache, so that neither timed run has to read the disk.
	want := countVerbose(r, mysqlbinlog())

	var printed bytes.Buffer
	ours := lab.Command(r, truelag(), "binlog", "--json", path)
	ours.Stdout = &printed
	ourTime, ourMemory := timeCommand(r, ours)
	theirTime, theirMemory := timeCommand(r, mysqlbinlog()) // Its output is discarded.

	var report inspect.Report
	lab.Must(r, json.Unmarshal(printed.Bytes(), &report))
	got := (logCounts{report.Transactions, report.Inserts, report.Updates, report.Deletes})
	if got != want {
		r.Fatalf("truelag counts %+v, and mysqlbinlog %+v", got, want)
	}
	fmt.Printf("%s of oltp_write_only; both count %+v\n\n", humanize.IBytes(report.Bytes), want)
	fmt.Println("| program | seconds | peak memory |\n|---|---|---|")
	fmt.Printf("| mysqlbinlog -v | %.1f | %s |\n", theirTime.Seconds(), theirMemory)
	fmt.Printf("| truelag binlog | %.1f (%.1fx) | %s |\n", ourTime.Seconds(), theirTime.Seconds()/ourTime.Seconds(), ourMemory)
}

// recordOLTP writes a binlog of the given size by repeating a short sysbench run. A real run of that length would take minutes.
func recordOLTP(r *run, path string, size int) {
	s := lab.Start(r, lab.MySQL84)
	s.Exec("CREATE DATABASE IF NOT EXISTS sbtest")
	sysbench := func(args ...string) {
		lab.Output(r, lab.Command(r, "sysbench", s.SysbenchArgs("oltp_write_only", append([]string{"--tables=4", "--table-size=25000"}, args...)...)...))
	}
	sysbench("prepare")
	s.Exec("FLUSH BINARY LOGS")
	sysbench("--threads=16", "--events=10000", "--time=0", "--rand-type=uniform", "run")
	recorded, err := os.ReadFile(filepath.Join(s.DataDir, s.BinlogFile().Name))
	lab.Must(r, err)

	// The magic number, the format and the list of earlier GTIDs come only once.
	const magicSize = 4
	const eventSizeOffset = 9
	head := magicSize
	for range 2 {
		head += int(binary.LittleEndian.Uint32(recorded[head+eventSizeOffset:]))
	}
	file, err := os.Create(path)
	lab.Must(r, err)
	for part, written := recorded, 0; written < size; part = recorded[head:] {
		n, err := file.Write(part)
		lab.Must(r, err)
		written += n
	}
	lab.Must(r, file.Sync())
	lab.Must(r, file.Close())
}

func countVerbose(r *run, mysqlbinlog *exec.Cmd) (c logCounts) {
	out, err := mysqlbinlog.StdoutPipe()
	lab.Must(r, err)
	lab.Must(r, mysqlbinlog.Start())
	lines := bufio.NewScanner(out)
	for lines.Scan() {
		line := lines.Bytes()
		switch {
		case bytes.HasPrefix(line, []byte("### INSERT")):
			c.inserts++
		case bytes.HasPrefix(line, []byte("### UPDATE")):
			c.updates++
		case bytes.HasPrefix(line, []byte("### DELETE")):
			c.deletes++
		case bytes.Contains(line, []byte("\tGTID\tlast_committed=")):
			c.transactions++
		}
	}
	lab.Must(r, lines.Err())
	lab.Must(r, mysqlbinlog.Wait())
	return c
}

// timeCommand runs a command, and returns its time and its peak memory. It reads the memory from /proc, because the figure from
// wait includes this process's own.
func timeCommand(r *run, cmd *exec.Cmd) (took time.Duration, peakMemory string) {
	var peakKiB uint64
	start := time.Now()
	process := lab.Background(r, cmd)
	for ; !process.Exited(); time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID())) // The process may have just ended.
		_, peak, _ := bytes.Cut(status, []byte("VmHWM:"))
		_, _ = fmt.Sscan(string(peak), &peakKiB)
	}
	if process.ExitCode() != 0 {
		r.Fatalf("%s failed", cmd.Path)
	}
	return time.Since(start), humanize.IBytes(peakKiB << 10)
}
