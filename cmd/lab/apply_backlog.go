package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/quote"
)

// backlog is a source's data directory after a load, and a target's from before it.
type backlog struct {
	dir                string
	From, To           position.Set
	Rows, Transactions int
	Checksums          []string
}

// tuned returns server flags that give both appliers enough memory and redo log. With less, MySQL's own is about half as fast.
func tuned(v lab.Version) []string {
	if v == lab.MariaDB {
		return []string{"--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M"}
	}
	return []string{"--innodb-buffer-pool-size=1G", "--innodb-redo-log-capacity=512M"}
}

// makeBacklog returns a load's backlog in dir, and writes it first if it is not there.
func makeBacklog(r *run, v lab.Version, load applyLoad, dir string, short bool) *backlog {
	if load.backlog != "" {
		load = findLoad(r, load.backlog)
	}
	count := load.long
	if short {
		count = load.short
	}
	b := &backlog{dir: filepath.Join(dir, string(v), fmt.Sprint(load.name, "-", count))}
	note := filepath.Join(b.dir, "backlog.json")
	if data, err := os.ReadFile(note); err == nil {
		lab.Must(r, json.Unmarshal(data, b))
		return b
	}
	lab.Must(r, os.RemoveAll(b.dir))
	r.part(func(r *run) {
		s := lab.Start(r, v, "--innodb-buffer-pool-size=1G", serverIDFlags["source"])
		s.Exec("CREATE DATABASE sbtest")
		load.seed(r, s)
		s.Exec("FLUSH BINARY LOGS")
		s.Exec("PURGE BINARY LOGS TO ?", s.BinlogFile().Name)
		b.From = s.GTIDs()
		s.Shutdown()
		lab.Must(r, os.CopyFS(filepath.Join(b.dir, "target"), os.DirFS(s.DataDir)))
		lab.Must(r, os.RemoveAll(filepath.Join(b.dir, "target", "auto.cnf")))
		s.Restart()
		load.write(r, s, count)
		b.To = s.GTIDs()
		b.Checksums = checksums(s)
		b.count(r, s)
		s.Shutdown()
		lab.Must(r, os.CopyFS(filepath.Join(b.dir, "source"), os.DirFS(s.DataDir)))
	})
	data, err := json.Marshal(b)
	lab.Must(r, cmp.Or(err, os.WriteFile(note, data, 0o600)))
	return b
}

func findLoad(r *run, name string) applyLoad {
	i := slices.IndexFunc(applyLoads, func(l applyLoad) bool { return l.name == name })
	if i < 0 {
		r.Fatalf("there is no load called %q", name)
	}
	return applyLoads[i]
}

func (b *backlog) count(r *run, s *lab.Server) {
	stream, err := remote.Dial(context.Background(), s.Options(), remote.Request{From: position.Position{GTIDs: b.From}, ByGTID: true})
	lab.Must(r, err)
	defer stream.Close()
	for reader := stream.Reader(stream); ; {
		t, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		lab.Must(r, err)
		b.Rows += t.Rows
		if t.Outcome == binlog.Committed {
			b.Transactions++
		}
	}
}

// serverIDFlags gives the source the id under which it wrote the backlog, as a real source has.
// The target needs another, because a replica ignores events with its own id.
var serverIDFlags = map[string]string{"source": "--server-id=1001", "target": "--server-id=1002"}

// restore starts a server on a copy of one side.
func (b *backlog) restore(r *run, v lab.Version, side string, flags ...string) *lab.Server {
	s := lab.Prepare(r, v, append(flags, serverIDFlags[side])...)
	lab.Must(r, os.RemoveAll(s.DataDir))
	lab.Must(r, os.CopyFS(s.DataDir, os.DirFS(filepath.Join(b.dir, side))))
	syscall.Sync() // so that writing the copy back does not fall into a trial
	s.Launch()
	s.Await()
	return s
}

func tableNames(s *lab.Server) (names []string) {
	for _, row := range s.Rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'sbtest' ORDER BY 1") {
		names = append(names, quote.Name("sbtest", row.Text("table_name")))
	}
	return names
}

func checksums(s *lab.Server) (sums []string) {
	for _, row := range s.Rows("CHECKSUM TABLE " + strings.Join(tableNames(s), ",")) {
		sums = append(sums, row.Text("checksum"))
	}
	return sums
}

// warm reads every index into the buffer pool.
func warm(s *lab.Server) { s.Rows("CHECK TABLE " + strings.Join(tableNames(s), ",")) }
