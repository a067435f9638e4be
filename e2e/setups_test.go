package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

func TestCommandsOnAnOrdinarySetup(t *testing.T) {
	t.Parallel()
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{}, "--max-relay-log-size=4096", "--relay-log-purge=OFF")
	p.Load.Pause()

	t.Run("status and the doctor name a connection limit", func(t *testing.T) {
		p.Source.Exec("CREATE USER few WITH MAX_USER_CONNECTIONS 3; GRANT SLAVE MONITOR, BINLOG MONITOR, PROCESS ON *.* TO few")
		p.Replica.CatchUp(p.Source)
		login := "--config.my-cnf=" + lab.WriteFile(t, "my.cnf", "[client]\rus=few\r!include missing.cnf\r")
		for _, command := range []string{"check", "status", "doctor"} {
			result := truelag(t, command, login, "--server="+p.Source.Address, "--server="+p.Replica.Address)
			assert.Contains(t, result.stdout, "max_user_connections is 3", command)
			assert.Zero(t, result.code, result.stdout+result.stderr)
		}
	})

	t.Run("checks go on while the origin is skipped", func(t *testing.T) {
		e := startExporter(t, lab.Config(p.Source, p.Replica), "--web.enable-admin-api")
		status, _, err := lab.Request(http.MethodPost, e.URL+"/skip-host/"+p.Source.Name()+"/ttl/10", nil)
		require.Equal(t, http.StatusOK, status, err)
		lab.Wait(t, "a check to pass", func() bool {
			status, _, _ := lab.Request(http.MethodGet, e.URL+"/check/job/mysql/lab", nil)
			return status == http.StatusOK
		})
	})

	t.Run("binlog reads relay logs", func(t *testing.T) {
		p.Source.Exec("USE lab; CREATE TABLE split (n INT PRIMARY KEY); INSERT INTO split SELECT seq FROM seq_1_to_12345")
		p.Replica.CatchUp(p.Source)
		relays, err := filepath.Glob(filepath.Join(p.Replica.DataDir, "relay.0*"))
		require.NoError(t, err)
		result := truelag(t, append([]string{"binlog"}, relays...)...)
		assert.Zero(t, result.code, result.stderr)
		assert.Regexp(t, `lab\.split +12,345`, result.stdout)
	})

	t.Run("init says that it cannot see a stopped replica", func(t *testing.T) {
		p.Replica.Replica("STOP REPLICA")
		result := truelag(t, "init", "--user=root", "--server="+p.Source.Address)
		require.Zero(t, result.code, result.stderr)
		assert.Contains(t, result.stdout, "# A source does not list a replica that is stopped")
		assert.Contains(t, result.stderr, "a replica that is stopped")

		both := truelag(t, "init", "--user=root", "--server="+p.Source.Address, "--server="+p.Replica.Address)
		assert.Contains(t, both.stdout, fmt.Sprintf("address: %q}", p.Replica.Address))
	})
}
