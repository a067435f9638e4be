package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

var (
	commentedSQL = regexp.MustCompile(`(?m)^#   (.*;)$`)
	advisedSQL   = regexp.MustCompile(`(?m)run: (.*;)$`)
)

func TestTheFirstTenMinutes(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			servers := lab.StartAll(t, v, 3)
			source := servers[0]
			middle := servers[1]
			leaf := servers[2]
			middle.Follow(source)
			leaf.Follow(middle)
			settle := func() { middle.CatchUp(source); leaf.CatchUp(middle) }

			started := truelag(t, "init", "--user=root", "--server="+source.Address)
			require.Zero(t, started.code, started.stderr)
			for _, s := range servers {
				assert.Contains(t, started.stdout, fmt.Sprintf("address: %q}", s.Address))
			}
			file := "--config.file=" + lab.WriteFile(t, "truelag.yaml", started.stdout)
			env := []string{"TRUELAG_PASSWORD=choose a password"}

			refused := truelagWith(t, env, "check", file)
			assert.Equal(t, 1, refused.code)
			assert.Contains(t, refused.stdout, "FAIL  "+leaf.Address+": cannot log in")
			assert.Contains(t, refused.stdout, `check the password of user "truelag"`)
			assert.NotContains(t, refused.stdout, "choose a password")

			// The fixes that check prints for a bare account add up to the grants that init prints.
			statements := commentedSQL.FindAllStringSubmatch(started.stdout, -1)
			source.Exec(statements[0][1])
			settle()
			bare := truelagWith(t, env, "check", file)
			assert.Equal(t, 1, bare.code)
			for _, fix := range advisedSQL.FindAllStringSubmatch(bare.stdout, -1) {
				source.Exec(fix[1])
			}
			advised := source.Script("SHOW GRANTS FOR truelag")
			source.Exec("DROP USER truelag")
			for _, statement := range statements {
				source.Exec(statement[1])
			}
			assert.Equal(t, source.Script("SHOW GRANTS FOR truelag"), advised)
			settle()

			granted := truelagWith(t, env, "check", file)
			assert.Zero(t, granted.code, granted.stdout)
			assert.Contains(t, granted.stdout, "ok    "+leaf.Address+": follows "+middle.Address)
			assert.Contains(t, granted.stdout, "run: SET GLOBAL read_only = ON;")

			var healthy commandResult
			lab.Wait(t, "status to find all well", func() bool { healthy = truelagWith(t, env, "status", file); return healthy.code == 0 })
			assert.Regexp(t, fmt.Sprintf(`(?m)^%s +origin .*\n└─ %s +0s +caught_up +none +0s .*\n   └─ %s +0s +caught_up`, source.Address, middle.Address, leaf.Address), healthy.stdout)
			assert.NotContains(t, healthy.stdout, "\x1b")
		})
	}
}

func TestStatusOfARunningExporter(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	e := startExporter(t, lab.Config(p.Source, p.Replica))
	awaitReplica(t, e, p.Replica.Name(), "caught up", isCaughtUp)
	p.Link.Silence()
	awaitReplica(t, e, p.Replica.Name(), "stalled", func(r status.Replica) bool { return r.State == lag.Stalled })

	lab.Wait(t, "the tree to show the fault", func() bool {
		tree := truelag(t, "status", "--url="+e.Address)
		return tree.code == 1 && regexp.MustCompile(`└─ db\d+ +\d+\.\ds +stalled +silent_link +0s +- +false_zero`).MatchString(tree.stdout)
	})

	watch := lab.Command(t, binary, "status", "--watch", "--json", "--url="+e.URL+"/metrics")
	out, err := watch.StdoutPipe()
	require.NoError(t, err)
	process := lab.Background(t, watch)
	lines := json.NewDecoder(out)
	var first, second status.Status
	require.NoError(t, lines.Decode(&first))
	require.NoError(t, lines.Decode(&second))
	assert.True(t, second.At.After(first.At))
	assert.Equal(t, p.Source.Name(), second.Topologies[0].Replicas[0].Source)
	process.Signal(syscall.SIGINT)
	assert.Zero(t, process.ExitCode())
}

func TestLogins(t *testing.T) {
	t.Parallel()
	const password = `pl@nted# ; $x`
	certificates := lab.NewCertificates(t, "db.example")
	s := lab.Start(t, lab.MySQL84, "--ssl-ca="+certificates.CA, "--ssl-cert="+certificates.Cert, "--ssl-key="+certificates.Key)
	s.MonitorAccount()
	stranger := lab.NewCertificates(t, "db.example")
	login := "password_file: " + lab.WriteFile(t, "secret", password+"\n")
	client := fmt.Sprintf("cert_file: %s, key_file: %s", certificates.Cert, certificates.Key)
	included := lab.WriteFile(t, "login.cnf", "[client]\nuser=truelag\npassword=\""+password+"\"\n")
	optionFile := func(more string) string {
		return "my_cnf: " + lab.WriteFile(t, "my.cnf", "!include "+included+"\n[client]\n"+more)
	}
	tcp := fmt.Sprintf("address: %q, user: truelag, ", s.Address)

	for _, c := range []struct{ name, requires, keys, failure string }{
		{"caching_sha2_password without TLS", "NONE", tcp + login + ", tls: {mode: disabled}", ""},
		{"TLS by default", "SSL", tcp + login, ""},
		{"TLS turned off", "SSL", tcp + login + ", tls: {mode: disabled}", "any REQUIRE clause"},
		{"verified", "SSL", tcp + login + ", tls: {server_name: db.example, ca_file: " + certificates.CA + "}", ""},
		{"another name", "SSL", tcp + login + ", tls: {ca_file: " + certificates.CA + "}", "set tls.server_name"},
		{"verify_ca ignores the name", "SSL", tcp + login + ", tls: {mode: verify_ca, ca_file: " + certificates.CA + "}", ""},
		{"another authority", "SSL", tcp + login + ", tls: {mode: verify_ca, ca_file: " + stranger.CA + "}", "check tls.ca_file"},
		{"a client certificate", "X509", tcp + login + ", tls: {mode: required, " + client + "}", ""},
		{"no client certificate", "X509", tcp + login, "any REQUIRE clause"},
		{"an option file with ssl-mode", "SSL", fmt.Sprintf("address: %q, ", s.Address) + optionFile("ssl-mode=REQUIRED"), ""},
		{"an option file with a socket", "NONE", optionFile("socket=" + s.Socket), ""},
		{"a socket", "NONE", "user: truelag, address: 'unix://" + s.Socket + "', " + login, ""},
		{"a missing socket", "NONE", "user: truelag, address: " + filepath.Join(t.TempDir(), "no"), "check that a server listens"},
	} {
		// That also empties the server's cache, so each login is a full one.
		s.Exec("ALTER USER truelag IDENTIFIED WITH caching_sha2_password BY ? REQUIRE "+c.requires+"; FLUSH PRIVILEGES", password)
		result := truelag(t, "check", "--config.file="+lab.WriteFile(t, "truelag.yaml", "topologies: [{name: lab, servers: [{name: db, "+c.keys+"}]}]"))
		printed := result.stdout + result.stderr
		assert.Equal(t, c.failure == "", result.code == 0, "%s: %s", c.name, printed)
		assert.Contains(t, printed, c.failure, c.name)
		assert.NotContains(t, printed, "pl@nted", c.name)
	}
}

func TestCheckOfTheHeartbeatWritesNothing(t *testing.T) {
	t.Parallel()
	s := lab.Start(t, lab.MySQL57)
	s.MonitorAccount()
	config := fmt.Sprintf("topologies: [{name: lab, user: truelag, password: %s, servers: [{address: %q}], heartbeat: {write: true}}]", lab.MonitorPassword, s.Address)
	file := "--config.file=" + lab.WriteFile(t, "truelag.yaml", config)
	denied := truelag(t, "check", file)
	require.Equal(t, 1, denied.code, denied.stdout)
	s.ExecUnlogged(strings.TrimSuffix(advisedSQL.FindStringSubmatch(denied.stdout)[1], ";"))
	assert.Zero(t, truelag(t, "check", file).code)
	truelag(t, "status", file)
	assert.Empty(t, s.GTIDs().String())

	e := startExporter(t, config)
	lab.Wait(t, "the heartbeat", func() bool { return e.Status().Topologies[0].HeartbeatStale == reading.Some(false) })
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	bad := lab.WriteFile(t, "truelag.yaml", "topologies:\n  - name: x\n    sevrers: []")
	for _, c := range []struct {
		args    []string
		code    int
		message string
	}{
		{[]string{"--version"}, 0, "truelag, version"},
		{[]string{"run", "--help"}, 0, "127.0.0.1:10306"},
		{nil, 2, "name a command"},
		{[]string{"fly"}, 2, "see --help"},
		{[]string{"run"}, 2, "give --config.file"},
		{[]string{"status"}, 2, "give --url"},
		{[]string{"status", "--watch", "--url=://"}, 2, "--url is not an address"},
		{[]string{"run", "--server=" + lab.FreeAddress(t), "--server=a b"}, 2, "the 2nd --server: it is not HOST:PORT"},
		{[]string{"run", "--server=" + lab.FreeAddress(t), "--web.config.file=" + bad}, 1, "--web.config.file: "},
		{[]string{"run", "--server=db1", "--config.file=" + bad}, 2, "leave out --server"},
		{[]string{"run", "--config.file=" + bad}, 1, bad + `: line 3: unknown key "sevrers"`},
		{[]string{"status", "--url=" + lab.FreeAddress(t)}, 1, "cannot reach the exporter"},
		{[]string{"init", "--server=" + lab.FreeAddress(t)}, 1, "check that a server listens"},
	} {
		result := truelag(t, c.args...)
		assert.Equal(t, c.code, result.code, c.args)
		assert.Contains(t, result.stdout+result.stderr, c.message)
	}
}
