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
		name := strings.ToLower(strings.TrimSpace(keys.Mode))
		mode, ok := tlsModes[strings.ReplaceAll(name, "-", "_")]
		if !ok {
			return t, fmt.Errorf("mode %q is not disabled, preferred, required, verify_ca or verify_identity", keys.Mode)
		}
		t.Mode = mode
	}
	if (keys.CertFile == "") != (keys.KeyFile == "") {
		return t, errors.New("a client certificate and its key go together")
	}
	ca, caErr := l.readOptionalFile(keys.CAFile)
	cert, certErr := l.readOptionalFile(keys.CertFile)
	key, keyErr := l.readOptionalFile(keys.KeyFile)
	if err := cmp.Or(caErr, certErr, keyErr); err != nil {
		return t, err
	}
	if keys.CAFile != "" && ca == "" && !l.syntaxOnly {
		// With an empty list, the system's certificate authorities would be trusted instead.
		return t, fmt.Errorf("%s is empty", keys.CAFile)
	}
	t.CA = ca
	t.Cert = cert
	t.Key = server.Secret(key)
	_, err := server.Options{TLS: t}.TLSConfig()
	return t, err
}
