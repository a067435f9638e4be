package server

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/remedy"
)

// Open returns a pool that has not connected yet. When a login fails, its error says what to do.
func Open(c *mysql.Config) (*sql.DB, error) {
	login, err := newConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(login), nil
}

// Negotiate logs in and out again, for a client other than the driver, such as the binlog reader's.
// It returns the TLS config that the login used, or nil if it used none. Such a client would send the password in
// clear text to any server that asks. Negotiate fails first, unless the options allow that.
func (o Options) Negotiate(ctx context.Context) (*tls.Config, error) {
	config, err := o.Driver()
	if err != nil {
		return nil, err
	}
	config.ReadTimeout = replyTimeout
	config.WriteTimeout = replyTimeout
	encrypted := o.TLS.Mode != TLSPreferred
	if config.TLS != nil && !encrypted {
		config.TLS.VerifyConnection = func(tls.ConnectionState) error {
			encrypted = true
			return nil
		}
	}
	login, err := newConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := login.Connect(ctx)
	if err != nil {
		return nil, err
	}
	_ = conn.Close()
	if !encrypted {
		return nil, nil
	}
	return o.TLSConfig()
}

// connector wraps the driver's connector, and adds the fix to the error of a failed login.
type connector struct {
	driver.Connector
	config *mysql.Config
}

func newConnector(c *mysql.Config) (connector, error) {
	inner, err := mysql.NewConnector(c)
	return connector{inner, c.Clone()}, err
}

// Connect falls back to no TLS if TLS is only preferred and the two ends share no cipher.
// That can happen where the mysql client works, because it has ciphers that Go lacks.
func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err == nil {
		return conn, nil
	}
	if !c.config.AllowFallbackToPlaintext || !isTLSMismatch(err) {
		return nil, c.explain(err)
	}
	config := c.config.Clone()
	config.TLS = nil
	config.AllowFallbackToPlaintext = false
	plain, plainErr := newConnector(config)
	if plainErr == nil {
		conn, plainErr = plain.Connect(ctx)
	}
	if plainErr != nil {
		return nil, fmt.Errorf("%v; without TLS: %w", c.explain(err), plainErr) //nolint:errorlint // callers go by the server's error
	}
	return conn, nil
}

// tlsMismatch matches crypto/tls's errors, most of which have no type.
var tlsMismatch = regexp.MustCompile(`tls: (handshake failure|insufficient security|protocol version|server selected unsupported|` +
	`first record does not look like|failed to parse certificate)`)

// isTLSMismatch reports whether the two ends share no TLS version or cipher.
// It also counts a TLS record that is cut short: MySQL 5.7 refuses with an error packet, which reads as one.
// Outside the TLS handshake, the driver reports a short read as ErrInvalidConn.
func isTLSMismatch(err error) bool {
	return errors.Is(err, io.ErrUnexpectedEOF) || Errno(err) == 0 && tlsMismatch.MatchString(err.Error())
}

// explain adds the fix to a failed login that can be mended in the config or in the server's settings.
func (c connector) explain(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	why := err.Error()
	var fix string
	switch {
	case errors.Is(err, mysql.ErrCleartextPassword):
		why = "the account needs its password in clear text, as PAM, LDAP and IAM do"
		fix = "set enable_cleartext_plugin: true (in an option file, enable-cleartext-plugin), " +
			"and connect through a socket or with tls.mode verify_identity or verify_ca"
	case errors.Is(err, mysql.ErrOldPassword):
		why = "the account has a password hash from before MySQL 4.1"
		fix = "set its password again, with old_passwords=0"
	case errors.Is(err, mysql.ErrUnknownPlugin):
		fix = "give the account an ordinary password; for PAM on MariaDB, start the server with pam_use_cleartext_plugin"
	case errors.Is(err, mysql.ErrNoTLS):
		fix = "turn TLS on in the server, or set tls.mode to preferred"
	case unverified:
		fix = "check tls.ca_file, and set tls.server_name to a name in the server's certificate; " +
			"a certificate that the server made for itself has no such name, and needs tls.mode verify_ca"
	case isTLSMismatch(err):
		why = "the TLS handshake failed (" + why + "), as it does when the two ends share no version or cipher"
		fix = c.mismatchFix()
	default:
		return err
	}
	return &remedy.Problem{Cause: remedy.Reword(why, err), Fix: fix}
}

func (c connector) mismatchFix() string {
	if c.config.TLS != nil && c.config.TLS.MinVersion != tls.VersionTLS10 {
		return "a verifying tls.mode needs TLS 1.2 with ECDHE, which MySQL 5.7 often lacks: " +
			"upgrade the server, or set tls.legacy: true, which still verifies it"
	}
	return "add an ECDHE cipher or AES256-SHA to the server's ssl_cipher, and check its certificate"
}

// WentWithoutTLS reports whether the server offers TLS, and the connection was to prefer it, but has none.
func (c *Conn) WentWithoutTLS(ctx context.Context) (without bool) {
	network, _ := c.opts.Network()
	if c.opts.TLS.Mode != TLSPreferred || network == "unix" {
		return false
	}
	_ = c.Do(ctx, ReadSettings, func(conn *sql.Conn) error {
		results, err := QueryAll(ctx, conn, "SHOW GLOBAL VARIABLES LIKE 'have_ssl'; SHOW SESSION STATUS LIKE 'Ssl_cipher'")
		values := slices.Concat(results...)
		without = len(values) == 2 && values[0].Text("value") == "YES" && values[1].Text("value") == ""
		return err
	})
	return without
}
