package config

import (
	"path/filepath"

	"github.com/truelag/truelag/exporter/monitor"
)

// logins returns a topology's login keys without any password, so that a cut-over can print a config with the same logins.
// It returns nothing for a topology that has no pipeline.
func (l loader) logins(keys topologyKeys, o monitor.Options) (logins monitor.Logins) {
	if len(o.Pipelines) == 0 {
		return logins
	}
	logins.Topology = l.withoutPassword(keys.loginKeys)
	logins.Members = map[string]monitor.LoginKeys{}
	for i, s := range o.Servers {
		logins.Members[s.Name] = l.withoutPassword(keys.Servers[i].loginKeys)
	}
	for i, p := range o.Pipelines {
		logins.Members[p.Name] = l.withoutPassword(keys.Pipelines[i].Target.loginKeys)
	}
	return logins
}

func (l loader) withoutPassword(keys loginKeys) monitor.LoginKeys {
	shown := monitor.LoginKeys{
		User: keys.User, PasswordEnv: keys.PasswordEnv, Cleartext: keys.Cleartext,
		PasswordFile: l.absolutePath(keys.PasswordFile), MyCnf: l.absolutePath(keys.MyCnf),
	}
	switch {
	case keys.Password == nil:
	case *keys.Password == "":
		shown.EmptyPassword = keys.Password
	default:
		shown.HasPassword = true
	}
	if t := keys.TLS; t != nil {
		shown.TLS = &monitor.TLSKeys{
			Mode: t.Mode, ServerName: t.ServerName, Legacy: t.Legacy,
			CAFile: l.absolutePath(t.CAFile), CertFile: l.absolutePath(t.CertFile), KeyFile: l.absolutePath(t.KeyFile),
		}
	}
	return shown
}

// absolutePath makes a path mean the same in a config that is saved in another directory.
func (l loader) absolutePath(path string) string {
	if path == "" {
		return ""
	}
	absolute, err := filepath.Abs(l.resolvePath(path))
	if err != nil {
		return path
	}
	return absolute
}
