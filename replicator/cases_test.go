package replicator_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// cannotRun lists the histories that a version's SQL does not allow.
var cannotRun = map[lab.Version][]string{
	lab.MySQL57: {"14", "15", "25", "30", "32", "38", "39", "41", "47"},
	lab.MySQL80: {"47"},
	lab.MariaDB: {"14", "15", "38", "40", "47"},
}

// mustStop gives the histories that have to stop the pipeline, and what it has to say.
var mustStop = map[string][]string{
	"43": {"c_43.t", "statement format", "binlog_format=ROW"},
	"45": {"c_45.t", "1032", "missing"},
}

// setup is one way to run the contract suite.
type setup struct {
	from, to lab.Version
	flags    []string
	writer   writer.Kind
	relay    bool
}

func (s setup) String() string {
	name := fmt.Sprintf("%s to %s, %s", s.from, s.to, s.writer)
	if s.relay {
		name += ", relay"
	}
	return strings.Join(append([]string{name}, s.flags...), ", ")
}

func (s setup) options(t *testing.T, p pair) replicator.Options {
	o := p.options()
	if o.Writer = s.writer; s.writer == writer.SQL {
		o.Target = p.target.TableAccount()
	}
	if s.relay {
		o.Relay.Dir = t.TempDir()
	}
	return o
}

func caseSetups() []setup {
	setups := []setup{{from: lab.MySQL57, to: lab.MySQL84, writer: writer.Rows}}
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		setups = append(setups, setup{from: v, to: v, writer: writer.Rows})
	}
	for _, v := range lab.Versions(lab.MySQL84) {
		setups = append(setups, setup{from: v, to: v, writer: writer.SQL, relay: true})
	}
	setups = append(setups, setup{from: lab.MariaDB, to: lab.MySQL84, writer: writer.Auto})
	if lab.Full() {
		for _, v := range []lab.Version{lab.MySQL84, lab.MariaDB} {
			setups = append(setups, setup{from: v, to: v, writer: writer.Rows, relay: true}, setup{from: v, to: v, writer: writer.SQL},
				setup{from: v, to: v, writer: writer.SQL, relay: true, flags: []string{lab.WithoutGTIDs, "--binlog-row-image=MINIMAL"}})
		}
		setups = append(setups, setup{from: lab.MySQL84, to: lab.MariaDB, writer: writer.Auto}, setup{from: lab.MySQL57, to: lab.MySQL84, writer: writer.SQL})
		setups = append(setups,
			setup{from: lab.MySQL9, to: lab.MySQL84, writer: writer.Rows},
			setup{from: lab.MySQL84, to: lab.MySQL84, writer: writer.Rows, flags: []string{lab.WithoutGTIDs}},
			setup{from: lab.MySQL84, to: lab.MySQL84, writer: writer.Rows, flags: []string{"--binlog-row-image=MINIMAL", "--binlog-row-metadata=FULL"}},
			setup{from: lab.MariaDB, to: lab.MariaDB, writer: writer.Rows, flags: []string{"--binlog-row-image=MINIMAL", "--binlog-row-metadata=FULL"}})
	}
	return setups
}

func (s setup) histories(t *testing.T) map[string]string {
	paths, err := filepath.Glob("testdata/cases/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	scripts := map[string]string{}
	for _, path := range paths {
		number := filepath.Base(path)[:2]
		needsGTIDs := number == "40" || number == "47"
		if slices.Contains(cannotRun[s.from], number) || s.to == lab.MariaDB && number == "15" || needsGTIDs && slices.Contains(s.flags, lab.WithoutGTIDs) {
			continue
		}
		script, err := os.ReadFile(path)
		require.NoError(t, err)
		scripts[number] = string(script)
	}
	return scripts
}

// TestHistories runs each script twice: with the pipeline following live, and then as one backlog into an empty target.
func TestHistories(t *testing.T) {
	t.Parallel()
	for _, s := range caseSetups() {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			p, scripts := startPair(t, s.from, s.to, s.flags...), s.histories(t)
			live, backlog := s.options(t, p), s.options(t, p)
			numbers := slices.Sorted(maps.Keys(scripts))

			r := p.run(t, live)
			r.await(status.PipelineRunning)
			for _, number := range numbers {
				p.source.Script(scripts[number])
				if mustStop[number] != nil {
					r = passStop(t, p, r, live, number)
				}
				r.catchUp()
			}
			r.stop()
			compareHistories(t, p, numbers, "live")

			for _, number := range numbers {
				p.target.Exec("DROP DATABASE c_" + number)
			}
			r = p.run(t, backlog)
			for _, number := range numbers {
				if mustStop[number] != nil {
					r = passStop(t, p, r, backlog, number)
				}
			}
			r.catchUp()
			compareHistories(t, p, numbers, "backlog")
			assert.Zero(t, r.Stats().Totals.Retries["source_order"]-uint64(strings.Count(r.log.String(), "has stopped")), "compaction needed no second try")
		})
	}
}

// passStop checks that a history stops the pipeline, at the same place after a restart, and then skips it.
func passStop(t *testing.T, p pair, r *running, options replicator.Options, number string) *running {
	first := r.fails(mustStop[number]...)
	require.NotEmpty(t, first.FailedAt)
	assert.Zero(t, p.target.Int(fmt.Sprintf("SELECT COUNT(*) FROM c_%s.t WHERE id = 2", number)), "nothing after it is applied")
	r.stop()
	r = p.run(t, options)
	again := r.fails(mustStop[number]...)
	require.Equal(t, first.FailedAt, again.FailedAt)
	require.NoError(t, r.Skip(patiently(t), again.FailedAt))
	return r
}

func compareHistories(t *testing.T, p pair, numbers []string, mode string) {
	for _, number := range numbers {
		if mustStop[number] == nil {
			t.Run(mode+"/"+number, func(t *testing.T) { p.same(t, "c_"+number) })
		}
	}
}

// TestOffsetsPastFourGiB gives history 39 its real size. The restart resumes from beyond the place where 32 bits wrap.
func TestOffsetsPastFourGiB(t *testing.T) {
	if !lab.Full() {
		t.Skip("it writes 20 GB; run by `make test-full`")
	}
	script, err := os.ReadFile("testdata/cases/39-over-4gb.sql")
	require.NoError(t, err)
	for _, s := range []setup{
		{from: lab.MySQL84, to: lab.MySQL84, writer: writer.Rows, flags: []string{lab.WithoutGTIDs}},
		{from: lab.MariaDB, to: lab.MariaDB, writer: writer.Rows},
	} {
		t.Run(s.String(), func(t *testing.T) {
			p := startPair(t, s.from, s.to, append(s.flags, "--innodb-buffer-pool-size=2G", "--loose-innodb-redo-log-capacity=2G", "--loose-innodb-log-file-size=2G")...)
			options := s.options(t, p)
			history, last, _ := strings.Cut(string(script), "COMMIT;")
			r := p.run(t, options)
			p.source.Script("SET @heavy = 1;\n" + history + "COMMIT;")
			require.True(t, slices.ContainsFunc(p.source.Rows("SHOW BINARY LOGS"), func(f server.Row) bool { return f.Uint("file_size") > 1<<32 }))
			r.catchUp()
			r.stop()
			p.source.Script("USE c_39;" + last)
			p.run(t, options).catchUp()
			const digest = "SELECT CONCAT(COUNT(*), ' ', SUM(n), ' ', SUM(CRC32(b))) FROM c_39.t"
			assert.Equal(t, p.source.Text(digest), p.target.Text(digest))
		})
	}
}
