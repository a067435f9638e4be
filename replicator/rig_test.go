package replicator_test

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pair is a source and a target. The target's host is in another time zone.
type pair struct{ source, target *lab.Server }

func startPair(t *testing.T, from, to lab.Version, flags ...string) pair {
	t.Helper()
	p := pair{lab.Prepare(t, from, flags...), lab.Prepare(t, to, flags...)}
	p.source.Env, p.target.Env = []string{"TZ=<+03>-3"}, []string{"TZ=EST5EDT,M3.2.0,M11.1.0"}
	p.source.Launch()
	p.target.Launch()
	p.source.Await()
	p.target.Await()
	return p
}

var pipelines atomic.Int64

// options are for a new pipeline that starts at the source's present position.
func (p pair) options() replicator.Options {
	return replicator.Options{
		Name: fmt.Sprint("p", pipelines.Add(1)), Target: p.target.Options(), Start: replicator.Start{File: p.source.BinlogFile()},
	}
}

// topology is a source that a test can change.
type topology struct{ atomic.Pointer[server.Options] }

func (t *topology) Source() (server.Options, bool) { return *t.Load(), true }
func (t *topology) ServerIDs() []uint32            { return nil }

// running is a pipeline in this process.
type running struct {
	*replicator.Pipeline
	t        *testing.T
	topology *topology
	log      *lab.LogBuffer
	stop     func()
}

func (p pair) run(t *testing.T, options replicator.Options) *running {
	return runFrom(t, p.source.Options(), options)
}

func runFrom(t *testing.T, source server.Options, options replicator.Options) *running {
	r := &running{t: t, topology: &topology{}, log: &lab.LogBuffer{}}
	r.topology.Store(&source)
	r.Pipeline = replicator.New(options, r.topology, zerolog.New(r.log))
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { r.Run(ctx) })
	r.stop = func() { cancel(); done.Wait() }
	t.Cleanup(func() {
		wasRunning := ctx.Err() == nil
		if r.stop(); t.Failed() && wasRunning {
			t.Logf("the log of %s:\n%s", options.Name, r.log)
		}
	})
	return r
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), lab.WaitTimeout)
	t.Cleanup(cancel)
	return ctx
}

func (r *running) catchUp() {
	r.t.Helper()
	_, err := r.CatchUp(patiently(r.t))
	require.NoError(r.t, err)
}

func (r *running) await(state status.PipelineState) (s status.Pipeline) {
	r.t.Helper()
	lab.Wait(r.t, "the pipeline to be "+string(state), func() bool {
		s = r.Stats()
		return s.State == state || s.State == status.PipelineFailed
	})
	require.Equal(r.t, state, s.State, s.Error)
	return s
}

// fails waits for a stop whose message has all the given parts. It fails at once if the pipeline catches up instead.
func (r *running) fails(parts ...string) status.Pipeline {
	r.t.Helper()
	_, err := r.CatchUp(patiently(r.t))
	require.ErrorContains(r.t, err, "has stopped")
	s := r.Stats()
	for _, part := range parts {
		require.Contains(r.t, s.Error, part)
	}
	return s
}

// same requires the databases to have equal definitions, and rows that are equal byte for byte.
func (p pair) same(t require.TestingT, databases ...string) {
	alike := p.source.Version == p.target.Version
	for _, database := range databases {
		require.Equal(t, contents(t, p.source, database, alike), contents(t, p.target, database, alike))
	}
}

// charsetNoise is a column's character set where it only repeats the table's: MySQL 8 shows it or not by how the table was made.
var charsetNoise = regexp.MustCompile(` CHARACTER SET utf8mb4( COLLATE)`)

// contents describes a database with no help from the code under test. Only servers that are alike spell definitions alike.
func contents(t require.TestingT, s *lab.Server, database string, alike bool) map[string][]string {
	all := map[string][]string{}
	for _, table := range s.Rows(fmt.Sprintf("SELECT table_name FROM information_schema.tables WHERE table_schema = '%s' AND table_type <> 'VIEW'", database)) {
		name := table.Text("table_name")
		all[name] = rows(t, s, database, name, alike)
		if alike {
			created := s.Rows("SHOW CREATE TABLE " + quote.Name(database, name))[0].Text("create table")
			all[name+" definition"] = []string{charsetNoise.ReplaceAllString(timestampDefault.ReplaceAllString(created, ""), "$1")}
		}
	}
	return all
}

// timestampDefault is shown in the server's own time zone.
var timestampDefault = regexp.MustCompile(`DEFAULT '\d{4}-\d\d-\d\d \d\d:[^']*'`)

func rows(t require.TestingT, s *lab.Server, database, table string, alike bool) []string {
	var values []string
	for _, column := range s.Rows(fmt.Sprintf("SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = '%s' AND table_name = x'%x' ORDER BY ordinal_position", database, table)) {
		value := quote.Name(column.Text("column_name"))
		switch column.Text("data_type") {
		case "float", "double":
			value += " * 1e0"
		case "enum", "set":
			value = fmt.Sprintf("CONCAT(CAST(%s AS UNSIGNED), %[1]s)", value)
		case "timestamp":
			value = "UNIX_TIMESTAMP(" + value + ")"
		}
		values = append(values, "CAST("+value+" AS BINARY)")
	}
	result, err := s.DB.Query("SELECT " + strings.Join(values, ", ") + " FROM " + quote.Name(database, table))
	require.NoError(t, err)
	defer result.Close()
	all, cells := []string{}, make([]any, len(values))
	for i := range cells {
		cells[i] = new(sql.Null[string])
	}
	for result.Next() {
		require.NoError(t, result.Scan(cells...))
		var row []string
		for _, cell := range cells {
			var document any
			switch v := cell.(*sql.Null[string]); {
			case !v.Valid:
				row = append(row, "NULL")
			case !alike && strings.IndexAny(v.V, "[{") == 0 && json.Unmarshal([]byte(v.V), &document) == nil: // each server spells JSON its own way
				row = append(row, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, document))))
			case len(v.V) > 200:
				row = append(row, fmt.Sprintf("%x", sha256.Sum256([]byte(v.V))))
			default:
				row = append(row, fmt.Sprintf("%q", v.V))
			}
		}
		all = append(all, strings.Join(row, " "))
	}
	require.NoError(t, result.Err())
	slices.Sort(all)
	return all
}
