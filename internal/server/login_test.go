package server_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

// clients are the ways in which truelag logs in.
var clients = map[string]func(context.Context, server.Options) error{
	"monitor": func(ctx context.Context, o server.Options) error {
		conn := server.NewConn(o)
		defer conn.Close()
		return conn.Connect(ctx)
	},
	"binlog reader": func(ctx context.Context, o server.Options) error {
		stream, err := remote.Dial(ctx, o, remote.Request{})
		if err != nil {
			return err
		}
		defer stream.Close()
		_, err = stream.Next()
		return err
	},
	"pipeline": func(ctx context.Context, o server.Options) error {
		checks := replicator.Check(ctx, replicator.Options{Name: "login", Target: o}, o)
		first := checks[0]
		if first.Result != status.Passed {
			return errors.New(first.What + "; " + first.Fix)
		}
		return nil
	},
}

// assertLogins expects every client to log in, or else to fail with those words.
func assertLogins(t *testing.T, o server.Options, failure string) {
	t.Helper()
	for name, logIn := range clients {
		err := logIn(t.Context(), o)
		if failure == "" {
			assert.NoError(t, err, name)
		} else if assert.ErrorContains(t, err, failure, name) {
			assert.NotContains(t, err.Error(), "DSN", name)
			assert.NotContains(t, err.Error(), "planted", name)
		}
	}
}

func TestLoginsToMySQL57(t *testing.T) {
	t.Parallel()
	certificates := lab.NewRSACertificates(t, "db.example")
	plugins := filepath.Join(filepath.Dir(lab.MySQL57.Tool(t, "mysql")), "../lib/plugin")
	s := lab.Start(t, lab.MySQL57, append(certificates.Flags(), "--plugin-load=auth_test_plugin.so", "--plugin-dir="+plugins)...)
	s.Exec(`CREATE USER encrypted IDENTIFIED BY 'planted' REQUIRE SSL;
		CREATE USER plain IDENTIFIED BY 'planted';
		CREATE USER pam IDENTIFIED WITH cleartext_plugin_server AS 'planted';
		GRANT REPLICATION SLAVE ON *.* TO encrypted, plain, pam`)
	strict := server.TLS{Mode: server.TLSVerifyIdentity, CA: lab.ReadFile(t, certificates.CA), ServerName: "db.example"}
	verified := strict
	verified.Legacy = true
	stranger := verified
	stranger.Mode = server.TLSVerifyCA
	stranger.CA = lab.ReadFile(t, lab.NewCertificates(t, "db.example").CA)
	required := server.TLS{Mode: server.TLSRequired}
	disabled := server.TLS{Mode: server.TLSDisabled}
	socket := "unix://" + s.Socket

	type login struct {
		name    string
		options server.Options
		failure string
	}
	try := func(logins ...login) {
		for _, c := range logins {
			t.Run(c.name, func(t *testing.T) {
				if c.options.Address == "" {
					c.options.Address = s.Address
				}
				c.options.Password = "planted"
				assertLogins(t, c.options, c.failure)
			})
		}
	}
	try(
		login{"the default is encrypted", server.Options{User: "encrypted"}, ""},
		login{"required", server.Options{User: "encrypted", TLS: required}, ""},
		login{"verifying is strict", server.Options{User: "encrypted", TLS: strict}, "set tls.legacy: true"},
		login{"verifying with legacy", server.Options{User: "encrypted", TLS: verified}, ""},
		login{"legacy still verifies", server.Options{User: "encrypted", TLS: stranger}, "check tls.ca_file"},

		login{"cleartext is off by default", server.Options{User: "pam", TLS: verified}, "set enable_cleartext_plugin: true"},
		login{"cleartext is off on a socket too", server.Options{User: "pam", Address: socket}, "set enable_cleartext_plugin: true"},
		login{"cleartext over verified TLS", server.Options{User: "pam", Cleartext: true, TLS: verified}, ""},
		login{"cleartext over a socket", server.Options{User: "pam", Cleartext: true, Address: socket}, ""},
		login{"no cleartext by preferred TLS", server.Options{User: "pam", Cleartext: true}, "verify_identity"},
		login{"no cleartext by unverified TLS", server.Options{User: "pam", Cleartext: true, TLS: required}, "verify_identity"},
		login{"no cleartext without TLS", server.Options{User: "pam", Cleartext: true, TLS: disabled}, "verify_identity"},
		login{"an ordinary account does not mind the key", server.Options{User: "plain", Cleartext: true}, ""},
	)

	wentWithoutTLS := func() bool {
		conn := server.NewConn(server.Options{Address: s.Address, User: "root"})
		defer conn.Close()
		return conn.WentWithoutTLS(t.Context())
	}
	assert.False(t, wentWithoutTLS())

	s.Restart("--ssl-cipher=DHE-RSA-AES256-SHA") // Go has no DHE
	try(
		login{"preferred goes without a cipher", server.Options{User: "plain"}, ""},
		login{"unless the account needs one", server.Options{User: "encrypted"}, "the server's ssl_cipher"},
		login{"required does not", server.Options{User: "plain", TLS: required}, "the server's ssl_cipher"},
	)
	assert.True(t, wentWithoutTLS())
}

func TestAServerThatIsTooOldIsNamed(t *testing.T) {
	t.Parallel()
	for version, want := range map[string]string{
		"5.6.51-log":     "it is MySQL 5.6.51, and truelag needs MySQL 5.7 or later; upgrade it",
		"5.5.68-MariaDB": "it is MariaDB 5.5.68, and truelag needs MariaDB 10.1 or later; upgrade it",
	} {
		conn := server.NewConn(lab.StartAs(t, version).Options())
		require.ErrorContains(t, conn.Connect(t.Context()), want)
	}
}
