package objects_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/remedy"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/objects"
	"github.com/truelag/truelag/replicator/internal/rules"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type pair struct{ source, target *lab.Server }

// startPair gives the target's host another time zone.
func startPair(t *testing.T, from, to lab.Version) pair {
	p := pair{lab.Prepare(t, from), lab.Prepare(t, to)}
	p.target.Env = []string{"TZ=EST5EDT,M3.2.0,M11.1.0"}
	p.source.Launch()
	p.target.Launch()
	p.source.Await()
	p.target.Await()
	return p
}

// scene is one test's own database on a pair. In its SQL and its messages, DB stands for that database's name.
type scene struct {
	pair
	t        *testing.T
	database string
	rules    rules.Rules
	// from and to are the logins at the two ends.
	from, to server.Options
}

var databases atomic.Int64

// run runs a subtest whose rules take in its database, and any whose name starts with that and an underscore.
func (p pair) run(t *testing.T, name string, test func(*testing.T, *scene)) {
	t.Run(name, func(t *testing.T) {
		s := &scene{pair: p, t: t, database: fmt.Sprintf("db%03d", databases.Add(1)), from: p.source.Options(), to: p.target.Options()}
		s.rules.Include = []rules.Pattern{s.pattern("DB*.*")}
		s.source.Exec("CREATE DATABASE " + s.database + " COLLATE utf8mb4_general_ci")
		test(t, s)
	})
}

func (s *scene) named(text string) string { return strings.ReplaceAll(text, "DB", s.database) }

func (s *scene) pattern(text string) rules.Pattern {
	pattern, err := rules.ParsePattern(s.named(text))
	require.NoError(s.t, err)
	return pattern
}

func (s *scene) route(from, to string) {
	s.rules.Routes = append(s.rules.Routes, rules.Route{From: s.pattern(from), To: s.pattern(to)})
}

// on runs a script in a session of its own, in the scene's database.
func (s *scene) on(end *lab.Server, script string) {
	session := end.Session()
	defer session.Close()
	session.Exec(s.named("CREATE DATABASE IF NOT EXISTS DB COLLATE utf8mb4_general_ci; USE DB; SET NAMES utf8mb4 COLLATE utf8mb4_general_ci;" + script))
}

// account makes a login with some grants, each written as PRIVILEGES ON WHAT.
func (s *scene) account(end *lab.Server, grants ...string) server.Options {
	options := end.Options()
	options.User, options.Password = s.database, "secret"
	end.Exec(s.named("CREATE USER DB@'127.0.0.1' IDENTIFIED BY 'secret'"))
	for _, grant := range grants {
		end.Exec(s.named("GRANT " + grant + " TO DB@'127.0.0.1'"))
	}
	return options
}

// copier has new connections, which see the latest grants.
func (s *scene) copier() objects.Copier {
	config, err := s.from.Driver()
	require.NoError(s.t, err)
	config.Params = server.Session(nil)
	config.MultiStatements = true
	config.InterpolateParams = true
	db, err := server.Open(config)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	info, err := server.Identify(s.t.Context(), db)
	require.NoError(s.t, err)
	to, err := target.Open(s.t.Context(), s.to)
	require.NoError(s.t, err)
	s.t.Cleanup(to.Close)
	return objects.Copier{Source: db, SourceInfo: info, Target: to, Rules: s.rules}
}

func (s *scene) plan() *objects.Plan {
	plan, err := s.copier().Plan(s.t.Context(), nil)
	require.NoError(s.t, err)
	return plan
}

// copy plans, and creates the objects from their stored form.
func (s *scene) copy() *objects.Plan {
	s.t.Helper()
	plan := s.plan()
	require.NoError(s.t, plan.Err())
	encoded, err := json.Marshal(plan.Objects)
	require.NoError(s.t, err)
	var stored []objects.Object
	require.NoError(s.t, json.Unmarshal(encoded, &stored))
	require.NoError(s.t, s.copier().Create(s.t.Context(), stored))
	return plan
}

// differences returns all that `verify` would hold against the target's definitions.
func (s *scene) differences() (all []string) {
	c := s.copier()
	findings, err := verify.Pair{Source: c.Source, SourceInfo: c.SourceInfo, Target: c.Target, Rules: c.Rules}.CompareDefinitions(s.t.Context())
	require.NoError(s.t, err)
	for _, f := range findings {
		if f.Verdict != verify.Noted || f.Unsafe {
			all = append(all, strings.ReplaceAll(f.Object.String(), s.database, "DB")+": "+f.Text)
		}
	}
	return all
}

// says requires one problem for each of the texts, and that it contains that text.
func (s *scene) says(problems []remedy.Problem, texts ...string) {
	s.t.Helper()
	var said []string
	for _, problem := range problems {
		said = append(said, strings.ReplaceAll(problem.Error(), s.database, "DB"))
	}
	require.Len(s.t, said, len(texts), strings.Join(said, "\n"))
	for i, text := range texts {
		assert.Contains(s.t, said[i], text)
	}
}

// agree requires a query to give the same value at both ends.
func (s *scene) agree(query string) {
	s.t.Helper()
	assert.Equal(s.t, s.source.Text(s.named(query)), s.target.Text(s.named(query)), query)
}
