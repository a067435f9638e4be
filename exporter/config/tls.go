package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/server"
)

type tlsKeys struct {
	Mode       string `yaml:"mode"`
	CAFile     string `yaml:"ca_file"`
	CertFile   string `yaml:"cert_file"`
	KeyFile    string `yaml:"key_file"`
	ServerName string `yaml:"server_name"`
	Legacy     bool   `yaml:"legacy"`
}

var tlsModes = map[string]server.TLSMode{
	"disabled": server.TLSDisabled, "preferred": server.TLSPreferred, "required": server.TLSRequired,
	"verify_ca": server.TLSVerifyCA, "verify_identity": server.TLSVerifyIdentity,
}

func (l loader) tls(keys tlsKeys, defaultMode server.TLSMode) (server.TLS, error) {
	t := server.TLS{Mode: defaultMode, ServerName: keys.ServerName, Legacy: keys.Legacy}
	if keys.Mode != "" {
		mode, ok := tlsModes[strings.ReplaceAll(strings.ToLower(strings.TrimSpace(keys.Mode)), "-", "_")]
		if !ok {
			return t, fmt.Errorf("mode %q is not disabled, preferred, required, verify_ca or verify_identity", keys.Mode)
		}
		t.Mode = mode
	}
	if (keys.CertFile == "") != (keys.KeyFile == "") {
		return t, errors.New("a client certificate and its key go together")
	}
	ca, err1 := l.read(keys.CAFile)
	cert, err2 := l.read(keys.CertFile)
	key, err3 := l.read(keys.KeyFile)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return t, err
	}
	if keys.CAFile != "" && ca == "" && !l.syntaxOnly {
		return t, fmt.Errorf("%s is empty", keys.CAFile) // or the system's authorities would be trusted instead
	}
	t.CA, t.Cert, t.Key = ca, cert, server.Secret(key)
	_, err := server.Options{TLS: t}.TLSConfig()
	return t, err
}
