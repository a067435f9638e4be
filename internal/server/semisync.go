package server

import (
	"context"
	"database/sql"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/reading"
)

// The source's side of semi-sync has one of these names. MySQL 8.0 has both plugins.
const (
	semiSyncMaster = "rpl_semi_sync_master"
	semiSyncSource = "rpl_semi_sync_source"
)

// semiSyncPluginKey is the name under which the settings hold the result of semiSyncPluginSQL.
const semiSyncPluginKey = "semi_sync_plugin"

// semiSyncPluginSQL is an expression for the name of the plugin, or NULL if semi-sync cannot be on.
// It is read with the settings, because a plugin can be installed at any time.
func (i Info) semiSyncPluginSQL() string {
	if i.Flavor == MariaDB && i.Version.AtLeast(10, 3, 3) {
		return "IF(@@GLOBAL." + semiSyncMaster + "_enabled, '" + semiSyncMaster + "', NULL)" // It is built in.
	}
	return "(SELECT MIN(plugin_name) FROM information_schema.plugins WHERE plugin_name IN ('" + semiSyncMaster + "', '" + semiSyncSource + "'))"
}

// SemiSync reads the state of semi-sync on a source, given its Settings.SemiSyncPlugin. It is unknown if semi-sync is switched off.
func (c *Conn) SemiSync(ctx context.Context, plugin string) (state reading.Maybe[reading.SemiSync], err error) {
	if plugin != semiSyncMaster && plugin != semiSyncSource {
		return state, nil
	}
	err = c.Do(ctx, Action{Name: "read the state of semi-sync"}, func(conn *sql.Conn) error {
		// The switch is read before and after, so that switching semi-sync on or off never looks like a fallback.
		enabled := "SELECT @@GLOBAL." + plugin + "_enabled AS enabled"
		results, err := QueryAll(ctx, conn, enabled+"; SHOW GLOBAL STATUS LIKE '"+plugin+"%'; "+enabled)
		if Errno(err) == errno.UnknownVariable {
			return nil // The plugin has been uninstalled.
		}
		isOn := func(rows []Row) bool { return len(rows) == 1 && rows[0].On("enabled") }
		if err != nil || len(results) != 3 || !isOn(results[0]) || !isOn(results[2]) {
			return err
		}
		v := statusVariables(results[1])
		state = reading.Some(reading.SemiSync{
			Active:         v[semiSyncSource+"_status"] == "ON",
			Replicas:       v.count(semiSyncSource + "_clients").Value,
			Fallbacks:      v.count(semiSyncSource + "_no_times").Value,
			Unacknowledged: v.count(semiSyncSource + "_no_tx").Value,
		})
		return nil
	})
	return state, err
}
