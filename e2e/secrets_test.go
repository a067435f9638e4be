package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/exporter/state"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

// planted matches the word that is in every password, row and statement below: as text, as hex, and as base64 at each
// alignment. Numeric keys start with 73491826 instead.
var planted = func() *regexp.Regexp {
	const word = "hushhush"
	forms := []string{word, hex.EncodeToString([]byte(word)), `(?:^|[^.\d])73491826\d\b`}
	for i := range 3 {
		forms = append(forms, regexp.QuoteMeta(base64.StdEncoding.EncodeToString([]byte(word[i:i+6]))))
	}
	return regexp.MustCompile("(?i)" + strings.Join(forms, "|"))
}()

func assertNoSecret(t *testing.T, where, text string) {
	t.Helper()
	assert.NotEmpty(t, text, where)
	at := planted.FindStringIndex(text)
	if at != nil {
		t.Errorf("%s gives away a secret: %s", where, text[max(0, at[0]-200):at[1]])
	}
}

// secretsFixture is an exporter that watches a native replica, and runs a pipeline with each writer.
type secretsFixture struct {
	*lab.Exporter
	config          string // This is the path of the config file.
	storage         string
	source, replica *lab.Server
	copies          []*lab.Server // These are the replica and the targets.
}

var writers = []string{"rows", "sql"}

func startSecretsFixture(t *testing.T, v lab.Version) secretsFixture {
	servers := lab.StartAll(t, v, 4, "--loose-binlog-rows-query-log-events=ON")
	k := secretsFixture{source: servers[0], replica: servers[1], copies: servers[1:], storage: t.TempDir()}
	for _, s := range servers {
		s.ExecUnlogged("CREATE USER keeper IDENTIFIED BY 'hushhush-right'; GRANT ALL ON *.* TO keeper")
	}
	k.replica.Follow(k.source)
	k.replica.Exec("SET GLOBAL read_only = ON")
	// A server can be listed only once in a topology, so each way to give a wrong password has a topology of its own.
	k.config = lab.WriteFile(t, "truelag.yaml", fmt.Sprintf(`topologies:
  - name: lab
    user: keeper
    password: hushhush-right
    inspect: true
    servers:
      - {name: source, address: %[1]q, password_file: %[5]q}
      - {name: replica, address: %[2]q, password_env: RIGHT_PASSWORD}
    pipelines:
      - {name: rows, writer: rows, start: {gtid: ""}, relay: {dir: relay}, target: {address: %[3]q, my_cnf: %[6]q}}
      - {name: sql, writer: sql, start: {gtid: ""}, target: {address: %[4]q}, routes: [{from: shop.odd, to: shop.even}]}
  - {name: inline, user: keeper, password: hushhush-wrong, inspect: true, interval: 1s, servers: [{address: %[2]q}]}
  - {name: file, user: keeper, password_file: %[7]q, interval: 1s, servers: [{address: %[2]q}]}
  - {name: env, user: keeper, password_env: WRONG_PASSWORD, interval: 1s, servers: [{address: %[2]q}]}
  - name: cnf
    user: root
    interval: 1s
    servers: [{address: %[1]q}]
    pipelines: [{name: refused, start: {gtid: ""}, target: {address: %[3]q, my_cnf: %[8]q}}]
`, servers[0].Address, servers[1].Address, servers[2].Address, servers[3].Address,
		lab.WriteFile(t, "right", "hushhush-right\n"), lab.WriteFile(t, "right.cnf", "[client]\npassword=hushhush-right"),
		lab.WriteFile(t, "wrong", "hushhush-wrong\n"), lab.WriteFile(t, "wrong.cnf", "[client]\npassword=hushhush-wrong")))
	k.Exporter = lab.StartExporter(t, binary, "--config.file="+k.config, "--storage.path="+k.storage, "--log.level=debug", "--web.enable-admin-api")
	k.source.Exec(`CREATE DATABASE shop; CREATE TABLE shop.people (name VARCHAR(40) PRIMARY KEY, card INT UNIQUE, note VARCHAR(40));
		INSERT INTO shop.people VALUES ('hushhush-a', 734918261, 'hushhush-note-a'), ('hushhush-b', 734918262, 'hushhush-note-b')`)
	k.awaitCaughtUp(t)
	lab.Wait(t, "the inspector", func() bool { return strings.Contains(k.Get("/metrics"), "truelag_binlog_hottest_row_ratio") })
	return k
}

func (k secretsFixture) awaitCaughtUp(t *testing.T) {
	t.Helper()
	k.replica.CatchUp(k.source)
	for _, name := range writers {
		status, body := request(t, http.MethodPost, k.URL+"/api/v1/pipelines/"+name+"/wait?timeout=1m")
		require.Equal(t, http.StatusOK, status, body)
	}
	for _, name := range append([]string{"replica"}, writers...) {
		awaitReplica(t, k.Exporter, name, "caught up", isCaughtUp)
	}
}

// assertNoSecretAnywhere reads all that the exporter serves and logs, and what the commands print, the given ones included.
func (k secretsFixture) assertNoSecretAnywhere(t *testing.T, commands ...[]string) {
	t.Helper()
	var running sync.WaitGroup
	urlFlag := "--url=" + k.URL
	for _, args := range append(commands, []string{"status", urlFlag}, []string{"doctor", urlFlag}, []string{"doctor", "--json", urlFlag},
		[]string{"episodes", urlFlag}, []string{"candidates", "lab", urlFlag}) {
		running.Go(func() {
			out := truelagWith(t, []string{"TRUELAG_PASSWORD=hushhush-wrong"}, append(args, "--log.level=debug")...)
			assertNoSecret(t, fmt.Sprint(args), out.stdout+out.stderr)
		})
	}
	for _, path := range []string{
		"/", "/?topology=lab", "/metrics", "/probe?target=lab", "/api/v1/status", "/api/v1/episodes",
		"/check/a/mysql/lab", "/check/a/mysql/env", "/aggregated-metrics",
		"/health/lab/replica", "/health/lab/sql", "/health/env/" + k.replica.Address,
		"/wait/lab?timeout=50ms", "/wait/lab/rows?timeout=50ms", "/wait/env/" + k.replica.Address + "?timeout=50ms",
	} {
		_, body := request(t, http.MethodGet, k.URL+path)
		assertNoSecret(t, path, body)
	}
	for _, e := range episodes(t, k.Exporter) {
		for _, query := range []url.Values{{"episode": {e.ID}}, {"topology": {e.Topology}, "server": {e.Server}}} {
			_, body := request(t, http.MethodGet, k.URL+"/?"+query.Encode())
			assertNoSecret(t, "the page "+query.Encode(), body)
		}
	}
	running.Wait()
	assertNoSecret(t, "the log", k.Log())
}

// plantedFault is a statement on the source that its copies cannot apply, because they have drifted.
type plantedFault struct {
	name, drift, statement, repair string
	errno                          uint16 // The native replica stops with this error.
}

var plantedFaults = []plantedFault{
	{"a duplicate key", "INSERT INTO shop.people VALUES ('hushhush-c', NULL, 'hushhush')",
		"INSERT /* hushhush */ INTO shop.people VALUES ('hushhush-c', NULL, 'hushhush-note-c')", "DELETE FROM shop.people WHERE name = 'hushhush-c'", 1062},
	{"a duplicate number", "INSERT INTO shop.people VALUES ('hushhush-x', 734918263, NULL)",
		"INSERT INTO shop.people VALUES ('hushhush-d', 734918263, NULL)", "DELETE FROM shop.people WHERE name = 'hushhush-x'", 1062},
	{"a missing row", "DELETE FROM shop.people WHERE name = 'hushhush-a'", "UPDATE shop.people SET note = 'hushhush-new' WHERE name = 'hushhush-a'",
		"INSERT INTO shop.people VALUES ('hushhush-a', 734918261, 'hushhush-note-a')", 1032},
	{"DDL that fails on a value", "INSERT INTO shop.people VALUES ('hushhush-y', NULL, 'hushhush-note-b')",
		"ALTER TABLE shop.people ADD UNIQUE (note), COMMENT 'hushhush'", "DELETE FROM shop.people WHERE name = 'hushhush-y'", 1062},
	{"DDL that fails on a name", "CREATE INDEX i ON shop.people (card)",
		"ALTER TABLE shop.people ADD INDEX i (note, card) COMMENT 'hushhush'", "DROP INDEX i ON shop.people", 1061},
	{"a statement in the binlog", "INSERT INTO shop.people VALUES ('hushhush-e', NULL, NULL)",
		"SET binlog_format = STATEMENT; INSERT INTO shop.people VALUES ('hushhush-e', NULL, 'hushhush-note-e')", "DELETE FROM shop.people WHERE name = 'hushhush-e'", 1062},
}

func (k secretsFixture) injectFault(t *testing.T, f plantedFault) {
	for _, s := range k.copies {
		s.ExecUnlogged(f.drift)
	}
	k.source.Script(f.statement)
	awaitReplica(t, k.Exporter, "replica", "an error", func(r status.Replica) bool {
		return r.State == lag.Stopped && r.ApplierErrno.Value == f.errno
	})
	pipeline := func(i int) status.Pipeline { return k.Status().Topologies[0].Pipelines[i] }
	for i, name := range writers {
		require.True(t, lab.Poll(func() bool { return pipeline(i).State == status.PipelineFailed }), "%s: %+v", name, pipeline(i))
	}
	k.assertNoSecretAnywhere(t, []string{"check", "--config.file=" + k.config}, []string{"pipeline", "wait", "sql", "--timeout=50ms", "--url=" + k.URL})

	for _, s := range k.copies {
		s.ExecUnlogged(f.repair)
	}
	k.replica.Replica("START REPLICA")
	for i, name := range writers {
		command := "resume"
		if strings.Contains(f.statement, "binlog_format") {
			command = "skip?gtid=" + pipeline(i).FailedAt
		}
		code, body := request(t, http.MethodPost, k.URL+"/api/v1/pipelines/"+name+"/"+command)
		require.Equal(t, http.StatusOK, code, body)
		lab.Wait(t, name+" to run again", func() bool { return pipeline(i).State == status.PipelineRunning })
	}
	k.awaitCaughtUp(t)
}

func TestNoSecretIsGivenAway(t *testing.T) {
	// t.Setenv cannot be used with t.Parallel. No other test reads these variables.
	require.NoError(t, errors.Join(os.Setenv("RIGHT_PASSWORD", "hushhush-right"), os.Setenv("WRONG_PASSWORD", "hushhush-wrong")))
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84) {
		t.Run(string(v), func(t *testing.T) {
			k := startSecretsFixture(t, v)
			t.Run("statements that succeed, and a hot row", k.hotRow)
			for _, f := range plantedFaults {
				t.Run(f.name, func(t *testing.T) { k.injectFault(t, f) })
			}
			t.Run("queries that hold locks", k.lockHolders)
			t.Run("verify", k.verify)
			t.Run("a copy and its cut-over", k.copyAndCutOver)
			t.Run("malformed files and flags", k.malformedInput)
			t.Run("the state file", k.stateFile)
		})
	}
}

// stateFile ends the exporter. It reads the records themselves, because they are compressed in the file.
func (k secretsFixture) stateFile(t *testing.T) {
	k.Signal(syscall.SIGTERM)
	require.Zero(t, k.ExitCode())
	store, err := state.Open(k.storage, zerolog.Nop())
	require.NoError(t, err)
	defer store.Close()
	for _, topology := range []string{"lab", "inline", "file", "env", "cnf", "move"} {
		records, _, err := store.Read("topology/" + topology)
		require.NoError(t, err)
		assertNoSecret(t, "the state of "+topology, string(bytes.Join(slices.Collect(maps.Values(records)), nil)))
	}
}

func (k secretsFixture) hotRow(t *testing.T) {
	k.source.Script(`CREATE USER guest IDENTIFIED BY 'hushhush'; USE shop;
		CREATE TABLE odd (id INT PRIMARY KEY, e ENUM('hushhush'), g GEOMETRY COMMENT 'hushhush');
		CREATE PROCEDURE p() SELECT 'hushhush'; CREATE VIEW w AS SELECT 'hushhush' AS n FROM people;
		CREATE TRIGGER r BEFORE DELETE ON odd FOR EACH ROW SET @a = 'hushhush';
		XA START 'hushhush'; INSERT INTO odd (id) VALUES (734918264); XA END 'hushhush'; XA PREPARE 'hushhush'; XA COMMIT 'hushhush';
		` + repeated(300, "UPDATE people SET note = 'hushhush-%d' WHERE name = 'hushhush-b'") + "UPDATE people SET note = 'hushhush-note-b' WHERE name = 'hushhush-b'")
	k.awaitCaughtUp(t)
	lab.Wait(t, "the hot row", func() bool { return strings.Contains(k.Get("/"), "one row of shop.people takes") })
	k.assertNoSecretAnywhere(t)
}

func (k secretsFixture) lockHolders(t *testing.T) {
	var sleepers sync.WaitGroup
	holders := map[*lab.Server]*lab.Session{}
	for _, s := range k.copies {
		holder := s.Session()
		holder.Exec("BEGIN; SELECT 'hushhush' FROM shop.people WHERE name = 'hushhush-a' FOR UPDATE")
		sleepers.Go(func() { _ = holder.Try("SELECT 'hushhush', SLEEP(600)") })
		holders[s] = holder
	}
	k.source.Exec("UPDATE shop.people SET note = 'hushhush-blocked' WHERE name = 'hushhush-a'")
	for _, name := range append([]string{"replica"}, writers...) {
		awaitReplica(t, k.Exporter, name, "held up", func(r status.Replica) bool { return r.Lag.Value > 2 && r.State == lag.Stalled })
	}
	file := "--config.file=" + k.config
	k.assertNoSecretAnywhere(t, []string{"status", file}, []string{"doctor", file}, []string{"check", file})
	for s, holder := range holders {
		s.Exec(fmt.Sprint("KILL ", holder.ID))
	}
	sleepers.Wait()
	k.awaitCaughtUp(t)
}

// The key ranges that verify is asked for go to the one who asked, and are kept nowhere.
func (k secretsFixture) verify(t *testing.T) {
	k.copies[1].Exec("UPDATE shop.people SET note = 'hushhush-drift' WHERE name = 'hushhush-a'")
	out := truelag(t, "pipeline", "verify", "rows", "--url="+k.URL)
	assert.Contains(t, out.stdout, "differs: shop.people: `name` ")
	assertNoSecret(t, "verify, but for its keys", regexp.MustCompile("`name` [<=>]+ \"hushhush-\\w\"").ReplaceAllString(out.stdout+out.stderr, ""))
	k.assertNoSecretAnywhere(t)
}

// copyAndCutOver adds a pipeline whose copy stops on a duplicate. The way back that it prints in the end has that pipeline's login.
func (k secretsFixture) copyAndCutOver(t *testing.T) {
	target := k.copies[1]
	k.source.Exec(`CREATE DATABASE vault; CREATE TABLE vault.t (name VARCHAR(40) PRIMARY KEY, note VARCHAR(40));
		INSERT INTO vault.t VALUES ('hushhush-a', 'hushhush'), ('hushhush-b', 'hushhush')`)
	target.Exec("CREATE DATABASE moved; CREATE TABLE moved.t (name VARCHAR(40) PRIMARY KEY, note VARCHAR(40) UNIQUE)")
	config := lab.ReadFile(t, k.config) + fmt.Sprintf(`  - name: move
    user: keeper
    password: hushhush-right
    servers: [{address: %q}]
    discover: {replication: true, allow: [%q]}
    pipelines: [{name: move, target: {address: %q}, start: {copy: true}, include: ["vault.*"], routes: [{from: "vault.*", to: "moved.*"}]}]
`, k.source.Address, k.replica.Address, target.Address)
	require.NoError(t, os.WriteFile(k.config, []byte(config), 0o600))
	code, body := request(t, http.MethodPost, k.URL+"/-/reload")
	require.Equal(t, http.StatusOK, code, body)
	lab.Wait(t, "the copy to stop", func() bool { return strings.Contains(k.Get("/api/v1/status"), "refused a row of the copy") })
	k.assertNoSecretAnywhere(t, []string{"check", "--config.file=" + k.config})

	k.source.Exec("SET GLOBAL read_only = ON")
	defer k.source.Exec("SET GLOBAL read_only = OFF")
	for _, args := range [][]string{{"recopy", "move"}, {"wait", "move", "--timeout=1m"}, {"verify", "move", "--repair"}, {"cutover", "move", "--timeout=1m"}} {
		out := truelag(t, slices.Concat([]string{"pipeline"}, args, []string{"--url=" + k.URL})...)
		require.Zero(t, out.code, out.stdout+out.stderr)
		assertNoSecret(t, args[0], out.stdout+out.stderr)
	}
	k.assertNoSecretAnywhere(t)
}

func (k secretsFixture) malformedInput(t *testing.T) {
	for _, keys := range []string{
		"password hushhush", "password: a,hushhush", `password: "hushhush`, "password: *hushhush", "password_env: hushhush", "pasword: hushhush",
		"address: 'keeper:hushhush@tcp(" + k.source.Address + ")/'", "password_file: " + lab.WriteFile(t, "two", "hushhush\nhushhush"),
		"my_cnf: " + lab.WriteFile(t, "my.cnf", "password=hushhush"), "my_cnf: " + lab.WriteFile(t, "my.cnf", "[client password=hushhush"),
	} {
		require.NoError(t, os.WriteFile(k.config, []byte("topologies: [{name: lab, user: keeper, servers: [{name: db, "+keys+"}]}]"), 0o600))
		status, body := request(t, http.MethodPost, k.URL+"/-/reload")
		assert.Equal(t, http.StatusInternalServerError, status, keys)
		assertNoSecret(t, keys, body)
	}
	server := "--server=" + k.source.Address
	k.assertNoSecretAnywhere(t,
		[]string{"check", "--config.file=" + k.config}, []string{"check", "--user=keeper", server}, []string{"init", "--user=keeper", server},
		[]string{"binlog", "--user=keeper", server}, []string{"check", server, "--password=hushhush"}, []string{"check", server, "-phushhush"},
		[]string{"check", "--server=keeper:hushhush@" + k.source.Address}, []string{"status", "--url=http://keeper:hushhush@" + lab.FreeAddress(t)},
		[]string{"status", "--url=http://keeper:hushhush@" + k.Address + "/nowhere"}, []string{"status", "--url=http://" + lab.FreeAddress(t) + "/hushhush@" + k.Address})
}
