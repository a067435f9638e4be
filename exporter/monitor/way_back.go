package monitor

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/truelag/truelag/replicator"
)

// Logins are the login keys of a topology's config, without any password.
type Logins struct {
	Topology LoginKeys
	// Members has a server's own keys by its name, and those of a pipeline's target by the pipeline's name.
	Members map[string]LoginKeys
}

// LoginKeys say how to log in, as the config does.
type LoginKeys struct {
	User          string   `yaml:"user,omitempty"`
	EmptyPassword *string  `yaml:"password,omitempty"`
	PasswordFile  string   `yaml:"password_file,omitempty"`
	PasswordEnv   string   `yaml:"password_env,omitempty"`
	MyCnf         string   `yaml:"my_cnf,omitempty"`
	TLS           *TLSKeys `yaml:"tls,omitempty"`
	Cleartext     *bool    `yaml:"enable_cleartext_plugin,omitempty"`
	// HasPassword says that the config holds the password itself.
	HasPassword bool `yaml:"-"`
}

// TLSKeys are the keys under `tls`.
type TLSKeys struct {
	Mode       string `yaml:"mode,omitempty"`
	CAFile     string `yaml:"ca_file,omitempty"`
	CertFile   string `yaml:"cert_file,omitempty"`
	KeyFile    string `yaml:"key_file,omitempty"`
	ServerName string `yaml:"server_name,omitempty"`
	Legacy     bool   `yaml:"legacy,omitempty"`
}

// These are the keys of the config of a way back.
type (
	wayBackTopology struct {
		Name      string `yaml:"name"`
		LoginKeys `yaml:",inline"`
		Servers   []wayBackServer   `yaml:"servers"`
		Pipelines []wayBackPipeline `yaml:"pipelines"`
	}
	wayBackServer struct {
		Address   string `yaml:"address"`
		LoginKeys `yaml:",inline"`
	}
	wayBackPipeline struct {
		Name    string              `yaml:"name"`
		Target  wayBackServer       `yaml:"target"`
		Start   map[string]any      `yaml:"start,flow"`
		Include []string            `yaml:"include,flow,omitempty"`
		Exclude []string            `yaml:"exclude,flow,omitempty"`
		Routes  []map[string]string `yaml:"routes,flow,omitempty"`
	}
)

// WayBackConfig returns the config of a pipeline's way back, as YAML.
func (m *Monitor) WayBackConfig(p *replicator.Pipeline, way replicator.WayBack) (string, error) {
	m.applying.Lock()
	defer m.applying.Unlock()
	for _, t := range m.all() {
		t.mu.Lock()
		pipelines := t.pipelines
		t.mu.Unlock()
		i := slices.IndexFunc(pipelines, func(running *pipeline) bool { return running.Pipeline == p })
		if i >= 0 {
			return renderWayBack(t.discoverer.options, pipelines[i].config, way)
		}
	}
	return "", ErrNoPipeline
}

func renderWayBack(topology Options, ended replicator.Options, way replicator.WayBack) (string, error) {
	notes := []string{
		"The way back: it brings what is written on " + ended.Target.Address + " after the cut-over to " + way.SourceAddress + ".",
		"The old source must let truelag write, and must run no events. `truelag check` names the grants that are missing.",
	}
	if way.Filtered {
		notes = append(notes, "Filters have made some tables differ. It stops at a change that does not fit them, unless you exclude them.")
	}
	login := func(keys LoginKeys, variable string) LoginKeys {
		if keys.HasPassword {
			keys.PasswordEnv = variable
			notes = append(notes, "Put the password that your config has at this place in the environment variable "+variable+".")
		}
		return keys
	}
	logins := topology.Logins
	config := wayBackTopology{
		Name:      topology.Name + "-back",
		LoginKeys: login(logins.Topology, "TRUELAG_PASSWORD"),
		Servers:   []wayBackServer{{ended.Target.Address, login(logins.Members[ended.Name], "TRUELAG_NEW_PASSWORD")}},
		Pipelines: []wayBackPipeline{{
			Name:    ended.Name + "-back",
			Target:  wayBackServer{way.SourceAddress, login(logins.Members[way.SourceName], "TRUELAG_OLD_PASSWORD")},
			Start:   map[string]any{"gtid": way.GTIDs},
			Include: patternTexts(way.Rules.Include...),
			Exclude: patternTexts(way.Rules.Exclude...),
		}},
	}
	back := &config.Pipelines[0]
	if way.File != "" {
		back.Start = map[string]any{"file": way.File, "position": way.Offset}
	}
	for _, route := range way.Rules.Routes {
		ends := patternTexts(route.From, route.To)
		back.Routes = append(back.Routes, map[string]string{"from": ends[0], "to": ends[1]})
	}

	var text strings.Builder
	text.WriteString("# " + strings.Join(notes, "\n# ") + "\n")
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(map[string][]wayBackTopology{"topologies": {config}})
	return text.String(), err
}

// patternTexts writes patterns as the config reads them.
func patternTexts(patterns ...replicator.Pattern) (texts []string) {
	quote := func(half string) string {
		if strings.ContainsAny(half, ". ") {
			return "`" + half + "`"
		}
		return half
	}
	for _, p := range patterns {
		texts = append(texts, quote(p.Schema)+"."+quote(p.Table))
	}
	return texts
}
