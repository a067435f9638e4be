package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

// migration follows docs/migration.md on two servers, with the database called lab.
type migration struct {
	*testing.T
	old, new *lab.Server
	dir      string
	exporter *lab.Exporter
}

const (
	moverPassword  = "MOVER_PASSWORD=..."
	keepCollations = "default_collation_for_utf8mb4 = utf8mb4_general_ci,"
	initCommand    = "--init-command='SET " + keepCollations + " restrict_fk_on_non_standard_key = OFF'"
)

// versionChanges returns the changes in the page's last tables, as pairs for a strings.Replacer.
func (m *migration) versionChanges() []string {
	const (
		applier  = "REPLICATION_APPLIER, SESSION_VARIABLES_ADMIN"
		definers = "SET_ANY_DEFINER, ALLOW_NONEXISTENT_DEFINER"
	)
	if m.old.Version != m.new.Version {
		return nil
	}
	changes := []string{initCommand, "", `-e '/^\/\*!50003 SET sql_mode /s/NO_AUTO_CREATE_USER//'`, ""}
	switch m.old.Version {
	case lab.MariaDB:
		return append(changes, "REPLICATION CLIENT", "BINLOG MONITOR, SLAVE MONITOR", "--set-gtid-purged=OFF", "--dump-history",
			"SET GLOBAL super_read_only = OFF; ", "", "super_read_only", "read_only", "GRANT SUPER", "GRANT READ_ONLY ADMIN, BINLOG REPLAY, SET USER",
			applier, "BINLOG REPLAY", definers+", SYSTEM_USER", "SET USER")
	case lab.MySQL57:
		return append(changes, applier, "SUPER", definers+", SYSTEM_USER", "SUPER")
	case lab.MySQL80:
		changes = append(changes, definers, "SET_USER_ID")
	}
	return append(changes, "--master-data", "--source-data")
}

// example returns the page's example that has some text in it.
func (m *migration) example(part string) string {
	changes := append(m.versionChanges(), "shop", "lab", "old:3306", m.old.Address, "new:3306", m.new.Address)
	for _, e := range lab.Examples(m, "../docs/migration.md") {
		if strings.Contains(e.Text, part) {
			return strings.NewReplacer(changes...).Replace(e.Text)
		}
	}
	m.Fatalf("the page has no example with %q", part)
	return ""
}

// shell runs commands in which the hosts old and new stand for the lab's servers.
func (m *migration) shell(script string) commandResult {
	prelude := fmt.Sprintf("set -eo pipefail\ntruelag() { %s \"$@\"; }\n", binary)
	for _, tool := range []string{"mysql", "mysqldump"} {
		prelude += fmt.Sprintf("%s() { host=$2; shift 2; %[1]s_$host \"$@\"; }\n", tool)
		for host, s := range map[string]*lab.Server{"old": m.old, "new": m.new} {
			prelude += fmt.Sprintf("%s_%s() { %s %s \"$@\"; }\n", tool, host, s.Version.Tool(m, tool), strings.Join(s.ClientArgs(), " "))
		}
	}
	cmd := lab.Command(m, "bash", "-c", prelude+script)
	cmd.Dir = m.dir
	cmd.Env = lab.Command(m, m.old.Version.Tool(m, "mysql")).Env // This environment has the path of the client's libraries.
	cmd.Env = append(cmd.Env, "HOME="+m.dir, "GORACE=atexit_sleep_ms=0", moverPassword)
	if m.exporter != nil {
		cmd.Env = append(cmd.Env, "TRUELAG_URL="+m.exporter.URL)
	}
	out, err := cmd.CombinedOutput()
	require.NotNil(m, cmd.ProcessState, err)
	return commandResult{stdout: string(out), code: cmd.ProcessState.ExitCode()}
}

func (m *migration) succeeds(script string) string {
	m.Helper()
	out := m.shell(script)
	require.Zero(m, out.code, "%s\n%s", script, out.stdout)
	return out.stdout
}

// shopSchema has what a move from MySQL 5.7 loses most easily.
const shopSchema = `USE lab;
	CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, n INT); INSERT INTO orders VALUES (1, 0), (2, 0);
	CREATE TABLE prices (id INT PRIMARY KEY, price FLOAT); INSERT INTO prices VALUES (1, 1234567);
	CREATE TABLE words (word VARCHAR(20) UNIQUE, length INT, raw BLOB, doc JSON);
	CREATE TRIGGER measure BEFORE INSERT ON words FOR EACH ROW SET NEW.length = CHAR_LENGTH(NEW.word);
	INSERT INTO words (word, raw, doc) VALUES ('masse', x'ff27', '{"n": 4.0, "s": "4.0, é"}'), ('😀', NULL, NULL);
	CREATE FUNCTION shout(word VARCHAR(20)) RETURNS VARCHAR(20) DETERMINISTIC RETURN UPPER(word);
	CREATE VIEW loud AS SELECT shout(word) AS word FROM words WHERE length AND word IS NOT NULL AND NOT word LIKE 'x%';
	CREATE DEFINER = app EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM words;
	CREATE EVENT retired ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM words;
	SET sql_mode = IF(VERSION() LIKE '5.%', 'NO_AUTO_CREATE_USER,NO_ENGINE_SUBSTITUTION', '');
	CREATE PROCEDURE tidy() DELETE FROM words WHERE word = '';`

// TestMigration runs the commands of docs/migration.md, while the source is written to.
func TestMigration(t *testing.T) {
	moves := [][2]lab.Version{{lab.MySQL57, lab.MySQL84}}
	for _, version := range lab.Versions() {
		moves = append(moves, [2]lab.Version{version, version})
	}
	for i, move := range moves {
		starts := map[string]func(*migration){"copy": (*migration).checkForCopy}
		if i == 0 || lab.Full() {
			starts["dump"] = (*migration).loadDump
		}
		for name, prepare := range starts {
			t.Run(fmt.Sprint(move[0], " to ", move[1], " by ", name), func(t *testing.T) {
				t.Parallel()
				m := newMigration(t, move[0], move[1])
				load := lab.StartLoad(t, m.old)
				prepare(m)
				m.replicate()
				m.findDrift()
				load.Pause()
				m.cutOver()
				assert.EqualValues(t, load.Rows(), m.new.Int("SELECT COUNT(*) FROM "+load.Table))
				m.keepAWayBack()
			})
		}
	}
}

// newMigration starts the two servers, and takes step 1.
func newMigration(t *testing.T, from, to lab.Version) *migration {
	m := &migration{T: t, old: lab.Start(t, from), new: lab.Start(t, to), dir: t.TempDir()}
	m.old.Exec("CREATE USER app; CREATE DATABASE lab CHARSET utf8mb4")
	m.new.Exec("CREATE USER app")
	m.old.Script(shopSchema)
	if from == lab.MySQL57 { // MySQL 8.4 refuses a foreign key to columns that are not unique.
		m.old.Script("USE lab; CREATE TABLE tags (n INT, KEY (n)); CREATE TABLE uses (n INT, FOREIGN KEY (n) REFERENCES tags (n))")
	}
	onOld, onNew, _ := strings.Cut(m.example("CREATE USER"), "-- on new")
	m.old.Script(onOld)
	m.new.Script(onNew)
	return m
}

func (m *migration) saveConfig(text string) {
	require.NoError(m, os.WriteFile(filepath.Join(m.dir, "truelag.yaml"), []byte(text), 0o600))
}

// checkForCopy takes step 2.
func (m *migration) checkForCopy() {
	m.saveConfig(m.example("topologies:"))
	assert.Contains(m, m.succeeds(m.example("check --config.file=truelag.yaml")), " 0 to look at")
	assert.Zero(m, m.new.Int("SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name IN ('lab', 'truelag')"))
}

// loadDump takes the page's other way to step 3.
func (m *migration) loadDump() {
	m.saveConfig(strings.Replace(m.example("topologies:"), "{copy: true}", "{dump: lab.sql}", 1))
	check := m.example("check --config.file=truelag.yaml")
	dumpAndLoad := m.example("mysqldump")
	if strings.Contains(dumpAndLoad, keepCollations) {
		m.succeeds(strings.Replace(dumpAndLoad, keepCollations, "", 1))
		checked := m.shell(check)
		assert.Equal(m, 1, checked.code)
		assert.Contains(m, checked.stdout, "lab.words: column word has collation utf8mb4_general_ci on the source and utf8mb4_0900_ai_ci on the target")
		m.new.Exec("DROP DATABASE lab")
	}
	m.succeeds(dumpAndLoad)
	checked := m.succeeds(check)
	assert.Contains(m, checked, "lab.orders -> lab.orders")
	assert.Contains(m, checked, " 0 to look at")
}

// run starts the exporter as the page does, with one of its two configs.
func (m *migration) run(config string) {
	command := strings.Replace(m.example("run --config.file="+config), config, filepath.Join(m.dir, config), 1)
	m.exporter = lab.StartExporterWith(m, binary, []string{moverPassword}, strings.Fields(command)[2:]...)
	lab.Wait(m, "the pipeline to run", func() bool {
		state := pipelineOf(m.exporter).State
		return state == status.PipelineRunning || state == status.PipelineFailed
	})
	require.Empty(m, pipelineOf(m.exporter).Error)
	assert.Equal(m, "rows", pipelineOf(m.exporter).Writer)
}

// replicate takes steps 3 and 4, and changes the schema meanwhile.
func (m *migration) replicate() {
	m.run("truelag.yaml")
	m.old.Script(`USE lab; ALTER TABLE orders ADD note TEXT; BEGIN; INSERT INTO orders (id) VALUES (70); ROLLBACK;
		CREATE TRIGGER stamp BEFORE UPDATE ON orders FOR EACH ROW SET NEW.note = shout('changed');
		CREATE FUNCTION whisper(word TEXT) RETURNS TEXT DETERMINISTIC RETURN LOWER(word); CREATE VIEW quiet AS SELECT whisper(word) AS word FROM words;
		CREATE DEFINER = app EVENT weekly ON SCHEDULE EVERY 1 WEEK STARTS '2037-01-01' DO DELETE FROM orders;
		CREATE TABLE later (word VARCHAR(9) CHARSET utf8mb4); INSERT IGNORE INTO words (word) VALUES ('maße')`)
	verified := m.shell(m.example("pipeline verify"))
	if strings.Contains(verified.stdout, "differs: lab.prices") { // Only a dump has rounded the FLOAT.
		require.FileExists(m, filepath.Join(m.dir, "lab.sql"))
		verified = m.shell("truelag pipeline verify move --repair")
	}
	require.Zero(m, verified.code, verified.stdout)
	assert.Contains(m, verified.stdout, "the same")
}

// findDrift damages the target, and repairs it.
func (m *migration) findDrift() {
	m.succeeds("truelag pipeline pause move")
	m.old.Exec("UPDATE lab.orders SET n = 1")
	late := m.shell("truelag pipeline wait move --timeout=200ms")
	assert.Equal(m, 1, late.code)
	assert.Contains(m, late.stdout, "paused")
	m.new.Exec("DELETE FROM lab.orders WHERE id = 2; ALTER TABLE lab.later ADD UNIQUE (word)")
	m.succeeds("truelag pipeline resume move")
	lab.Wait(m, "the missing row to stop it", func() bool { return pipelineOf(m.exporter).State == status.PipelineFailed })
	assert.Contains(m, m.exporter.Get("/metrics"), `truelag_pipeline_state{pipeline="move",state="failed",topology="lab"} 1`)
	m.succeeds("truelag pipeline skip move --gtid=" + pipelineOf(m.exporter).FailedAt)

	verified := m.shell(m.example("pipeline verify"))
	assert.Equal(m, 1, verified.code)
	assert.Contains(m, verified.stdout, "differs: lab.orders: `id` <= 2")
	assert.Regexp(m, `\n  lab.later: differs in its definition\n  lab.orders: differs in 1 range of rows\n$`, verified.stdout)
	m.new.Exec("ALTER TABLE lab.later DROP KEY word")
	repaired := m.succeeds("truelag pipeline verify move --repair")
	assert.Contains(m, repaired, "repaired: lab.orders: removed 1 wrong row, and wrote 2 rows\n")
	assert.Contains(m, repaired, "move: after the repair, all definitions and")

	m.old.ExecUnlogged("REVOKE EVENT ON *.* FROM mover")
	verified = m.shell(m.example("pipeline verify"))
	assert.Equal(m, 1, verified.code)
	assert.Contains(m, verified.stdout, "not compared: database lab: the source may hide events")
	assert.NotContains(m, verified.stdout, "the same")
	m.old.ExecUnlogged("GRANT EVENT ON *.* TO mover")
}

// cutOver takes step 5.
func (m *migration) cutOver() {
	report := m.succeeds(m.example("pipeline cutover"))
	for _, statement := range regexp.MustCompile(`(?m)^  (.*);$`).FindAllStringSubmatch(report, -1) {
		m.new.Exec(statement[1])
	}
	assert.Contains(m, m.succeeds("truelag status"), pipelineOf(m.exporter).Checkpoint.Value.String())

	for _, query := range []string{
		"SELECT GROUP_CONCAT(event_name, definer, status ORDER BY event_name) FROM information_schema.events",
		"SELECT GROUP_CONCAT(HEX(word) ORDER BY HEX(word)) FROM lab.loud",
		"SELECT collation_name FROM information_schema.columns WHERE table_name = 'words' AND column_name = 'word'",
	} {
		assert.Equal(m, m.old.Text(query), m.new.Text(query))
	}
	m.new.Exec("INSERT INTO lab.orders () VALUES (); INSERT INTO lab.words (word) VALUES ('after'); CALL lab.tidy()")
	assert.EqualValues(m, 71, m.new.Int("SELECT MAX(id) FROM lab.orders"))
	assert.EqualValues(m, 5, m.new.Int("SELECT length FROM lab.words WHERE word = 'after'"))
}

// keepAWayBack takes step 6, and then returns to the old server.
func (m *migration) keepAWayBack() {
	m.exporter.Signal(syscall.SIGTERM)
	assert.Zero(m, m.exporter.ExitCode())
	m.succeeds(m.example("check --config.file=back.yaml"))
	m.run("back.yaml")
	m.new.Exec("UPDATE lab.orders SET n = 2")

	m.succeeds(m.example("cutover move-back"))
	m.succeeds(m.example("event_scheduler = ON"))
	assert.Zero(m, m.old.Int("SELECT @@read_only"))
	assert.EqualValues(m, 6, m.old.Int("SELECT SUM(n) FROM lab.orders"))
	assert.EqualValues(m, 5, m.old.Int("SELECT length FROM lab.words WHERE word = 'after'"))
}
