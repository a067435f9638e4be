package lab

import (
	"os"
	"path/filepath"
)

func (s *Server) backupDir() string { return filepath.Join(filepath.Dir(s.DataDir), "backup") }

// Backup shuts the server down, copies its files and starts it again.
func (s *Server) Backup() {
	s.t.Helper()
	s.Shutdown()
	Must(s.t, os.RemoveAll(s.backupDir()))
	Must(s.t, os.CopyFS(s.backupDir(), os.DirFS(s.DataDir)))
	s.Restart()
}

// Restore starts the server from the files of its last Backup.
func (s *Server) Restore() {
	s.t.Helper()
	s.restartFrom(s.backupDir())
}

// Wipe starts the server with no data and no accounts but root. MySQL gets a new UUID.
func (s *Server) Wipe() {
	s.t.Helper()
	s.restartFrom(s.Version.install(s.t).template(s.t))
}

func (s *Server) restartFrom(files string) {
	s.t.Helper()
	s.Kill()
	Must(s.t, os.RemoveAll(s.DataDir))
	Must(s.t, os.CopyFS(s.DataDir, os.DirFS(files)))
	s.Restart()
}

// HoldCommits turns semi-sync on or off. No replica acknowledges, so each commit waits until it is off.
func (s *Server) HoldCommits(on bool) {
	s.t.Helper()
	role := "master"
	if s.Info.IsMySQL(8, 0, 26) {
		role = "source"
	}
	isInstalled := s.Version == MariaDB || s.Int("SELECT COUNT(*) FROM information_schema.plugins WHERE plugin_name LIKE 'rpl_semi_sync%'") > 0
	if !isInstalled {
		s.ExecUnlogged("INSTALL PLUGIN rpl_semi_sync_" + role + " SONAME 'semisync_" + role + ".so'")
	}
	s.Exec("SET GLOBAL rpl_semi_sync_"+role+"_timeout = 3600000, GLOBAL rpl_semi_sync_"+role+"_enabled = ?", on)
}
