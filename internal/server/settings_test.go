package server_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
)

func TestSettingsStayCurrentWithOneSelect(t *testing.T) {
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			s := lab.Start(t, version)
			conn := server.NewConn(s.MonitorAccount())
			defer conn.Close()
			first, _, err := conn.Settings(t.Context())
			require.NoError(t, err)
			assert.Equal(t, "OFF", first.Variables["replica_compressed_protocol"])

			s.Exec("SET GLOBAL max_connections = 321, GLOBAL sync_binlog = 1")
			if s.Info.IsMySQL(8, 0, 26) {
				s.Exec("SET GLOBAL replica_compressed_protocol = ON, GLOBAL binlog_expire_logs_seconds = 86400")
			} else {
				s.Exec("SET GLOBAL slave_compressed_protocol = ON, GLOBAL expire_logs_days = 1")
			}
			if version != lab.MariaDB {
				// SHOW VARIABLES would cut so many UUIDs short.
				for n := range 100 {
					s.Exec("SET gtid_next = ?; BEGIN; COMMIT; SET gtid_next = AUTOMATIC", fmt.Sprintf("%08d-0000-1111-2222-333333333333:1", n))
				}
			}
			s.Exec("FLUSH BINARY LOGS")
			s.Exec("PURGE BINARY LOGS TO ?", s.BinlogFile().Name)

			before := sessionCounters(t, conn)
			settings, kept, err := conn.Settings(t.Context())
			require.NoError(t, err)
			after := sessionCounters(t, conn)
			assert.Equal(t, before["Com_select"]+1, after["Com_select"])
			assert.Equal(t, before["Com_show_variables"], after["Com_show_variables"])

			assert.Equal(t, reading.Some[uint64](321), settings.MaxConnections)
			assert.Equal(t, "1", settings.Variables["sync_binlog"])
			assert.Equal(t, "ON", settings.Variables["replica_compressed_protocol"])
			assert.Equal(t, reading.Seconds(86400), kept.Expiry)
			if version != lab.MariaDB {
				assert.Equal(t, s.GTIDs().String(), kept.Purged.String())
			}

			// A new connection makes a new plan, and does without a prepared statement if it must.
			s.Exec("SET GLOBAL max_prepared_stmt_count = 0")
			conn.Close()
			again, keptAgain, err := conn.Settings(t.Context())
			require.NoError(t, err)
			assert.Equal(t, settings, again)
			assert.Equal(t, kept, keptAgain)

			if s.Info.IsMySQL(8, 0, 29) {
				s.Exec("SET GLOBAL binlog_expire_logs_auto_purge = OFF")
				_, kept, err = conn.Settings(t.Context())
				require.NoError(t, err)
				assert.Equal(t, reading.Never, kept.Expiry)
			}
		})
	}
}

func sessionCounters(t *testing.T, conn *server.Conn) map[string]uint64 {
	t.Helper()
	counters := map[string]uint64{}
	require.NoError(t, conn.Do(t.Context(), server.ReadSettings, func(c *sql.Conn) error {
		rows, err := server.Query(t.Context(), c, "SHOW SESSION STATUS WHERE Variable_name IN ('Com_select', 'Com_show_variables')")
		for _, row := range rows {
			counters[row.Text("variable_name")] = row.Uint("value")
		}
		return err
	}))
	require.Len(t, counters, 2)
	return counters
}
