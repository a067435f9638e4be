package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/truelag/truelag/exporter/web"
	"github.com/truelag/truelag/internal/lab"
)

// copyEnds are the addresses at which a tool reaches the two servers. Every tool uses TCP, without TLS.
type copyEnds struct{ source, target string }

// copyTools holds each way to copy the database sbtest. Each returns its time and its own CPU. The target logs all that it is sent.
var copyTools = map[string]func(*run, *copyTrial, copyEnds) copyCost{
	"truelag":   func(r *run, t *copyTrial, ends copyEnds) copyCost { return t.copyWithPipeline(r, ends, "auto") },
	"sql":       func(r *run, t *copyTrial, ends copyEnds) copyCost { return t.copyWithPipeline(r, ends, "sql") },
	"mydumper":  copyWithMydumper,
	"mysqldump": copyWithMysqldump,
}

const copyConfig = `topologies:
  - name: bench
    user: root
    tls: {mode: disabled}
    servers: [{name: source, address: %q}]
    pipelines: [{name: bench, target: {address: %q}, start: {copy: true}, include: ["sbtest.*"], writer: %s, %s}]
`

// copyWithPipeline times the binary from its start until `wait` says that the target is whole.
func (t *copyTrial) copyWithPipeline(r *run, ends copyEnds, writer string) copyCost {
	config := lab.WriteFile(r, "truelag.yaml", fmt.Sprintf(copyConfig, ends.source, ends.target, writer, t.pipelineKeys))
	start := time.Now()
	e := lab.StartExporter(r, truelag(), "--config.file="+config, "--web.enable-admin-api")
	var profiling sync.WaitGroup
	defer profiling.Wait()
	if t.profile != "" {
		profiling.Go(func() {
			lab.Must(r, os.WriteFile(t.profile, []byte(fetch(r, e.URL+"/debug/pprof/profile?seconds=5")), 0o600))
		})
	}
	resp, err := http.Post(e.URL+web.PipelinePath("bench", "wait")+"?timeout=1h", "", nil)
	lab.Must(r, err)
	defer resp.Body.Close()
	took := time.Since(start)
	if resp.StatusCode != http.StatusOK {
		r.Fatalf("the pipeline has not finished its copy:\n%s", e.Log())
	}
	return copyCost{took: took, toolCPU: processCPU(r, e.PID()), peakMiB: peakMiB(r, e.PID())}
}

func loginArgs(address string) []string {
	host, port, _ := net.SplitHostPort(address)
	return []string{"--user=root", "--host=" + host, "--port=" + port}
}

func commandCPU(commands ...*exec.Cmd) (spent time.Duration) {
	for _, cmd := range commands {
		spent += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return spent
}

// copyWithMydumper dumps with four threads, and then loads with four.
func copyWithMydumper(r *run, t *copyTrial, ends copyEnds) copyCost {
	const rowsInAPart = 50_000
	dir := filepath.Join(lab.TempDir(r), "dump")
	common := []string{"--defaults-file=" + lab.WriteFile(r, "empty.cnf", ""), "--threads=4"}
	dumpArgs := []string{"--database=sbtest", "--outputdir=" + dir}
	if t.load.isOneTable {
		dumpArgs = append(dumpArgs, fmt.Sprint("--rows=", rowsInAPart))
	}
	dump := lab.Command(r, "mydumper", slices.Concat(common, loginArgs(ends.source), dumpArgs)...)
	load := lab.Command(r, "myloader", slices.Concat(common, loginArgs(ends.target), []string{"--enable-binlog", "--directory=" + dir})...)
	start := time.Now()
	lab.Output(r, dump)
	lab.Output(r, load)
	return copyCost{took: time.Since(start), toolCPU: commandCPU(dump, load)}
}

// copyWithMysqldump pipes mysqldump into mysql.
func copyWithMysqldump(r *run, t *copyTrial, ends copyEnds) copyCost {
	v := t.source.Version
	common := []string{"--no-defaults", "--ssl-mode=DISABLED"}
	dumpArgs := []string{"--set-gtid-purged=OFF"}
	if v == lab.MariaDB {
		common, dumpArgs = []string{"--no-defaults", "--skip-ssl"}, nil
	}
	dump := lab.Command(r, v.Tool(r, "mysqldump"), slices.Concat(common, loginArgs(ends.source), dumpArgs, []string{"--single-transaction", "--databases", "sbtest"})...)
	load := lab.Command(r, v.Tool(r, "mysql"), slices.Concat(common, loginArgs(ends.target))...)
	var dumpErrors strings.Builder
	dump.Stderr = &dumpErrors
	var err error
	load.Stdin, err = dump.StdoutPipe()
	lab.Must(r, err)
	start := time.Now()
	lab.Must(r, dump.Start())
	lab.Output(r, load)
	if err := dump.Wait(); err != nil {
		r.Fatalf("mysqldump: %v\n%s", err, &dumpErrors)
	}
	return copyCost{took: time.Since(start), toolCPU: commandCPU(dump, load)}
}
