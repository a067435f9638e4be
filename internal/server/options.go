// Package server talks to one MySQL or MariaDB server: its connection, its dialect and its status queries.
package server

import (
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Options say how to reach a server and log in. They compare with ==.
type Options struct {
	Name     string // what messages and labels call it
	Address  string // HOST:PORT, or unix://PATH
	User     string
	Password Secret
	TLS      TLS
}

// Secret is a string that prints as a mask.
type Secret string

const mask = "<secret>"

func (Secret) String() string               { return mask }
func (Secret) GoString() string             { return mask }
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }

// TLSMode is the mysql client's ssl-mode.
type TLSMode uint8

// The modes. The zero value is the mysql client's default.
const (
	TLSPreferred TLSMode = iota
	TLSDisabled
	TLSRequired
	TLSVerifyCA
	TLSVerifyIdentity
)

// TLS holds PEM text rather than file names, so that a reload sees a renewed certificate as a change.
type TLS struct {
	Mode       TLSMode
	CA         string // empty means the system's authorities
	Cert       string
	Key        Secret
	ServerName string // empty means the address's host
}

// Network splits the address for net.Dial.
func (o Options) Network() (network, address string) {
	if path, ok := strings.CutPrefix(o.Address, "unix://"); ok {
		return "unix", path
	}
	return "tcp", o.Address
}

// TLSConfig is nil when no TLS is to be tried. Under TLSPreferred it applies only if the server offers TLS.
func (o Options) TLSConfig() (*tls.Config, error) {
	network, address := o.Network()
	if o.TLS.Mode == TLSDisabled || (o.TLS.Mode == TLSPreferred && network == "unix") {
		return nil, nil
	}
	c := &tls.Config{ServerName: o.TLS.ServerName, InsecureSkipVerify: o.TLS.Mode != TLSVerifyIdentity}
	if c.ServerName == "" {
		c.ServerName, _, _ = net.SplitHostPort(address)
	}
	if o.TLS.CA != "" {
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM([]byte(o.TLS.CA)) {
			return nil, errors.New("the CA file holds no PEM certificate")
		}
	}
	if o.TLS.Cert != "" || o.TLS.Key != "" {
		pair, err := tls.X509KeyPair([]byte(o.TLS.Cert), []byte(o.TLS.Key))
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	if o.TLS.Mode == TLSVerifyCA {
		c.VerifyConnection = func(s tls.ConnectionState) error { return verifyChain(s.PeerCertificates, c.RootCAs) }
	}
	return c, nil
}

// verifyChain checks who signed the certificate but not whom it names, as VERIFY_CA does.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(opts)
	return err
}

// Driver returns a driver config for the caller to adjust and pass to Open.
func (o Options) Driver() (*mysql.Config, error) {
	c := mysql.NewConfig()
	c.Net, c.Addr = o.Network()
	c.User, c.Passwd = o.User, string(o.Password)
	c.Timeout = 10 * time.Second
	c.ConnectionAttributes = "program_name:truelag"
	c.Logger = &mysql.NopLogger{} // it only repeats the errors that it returns
	c.AllowFallbackToPlaintext = o.TLS.Mode == TLSPreferred
	var err error
	c.TLS, err = o.TLSConfig()
	return c, err
}

// Session returns a driver's Params: the caller's own, over those that keep a server's defaults and its init_connect
// from garbling, cutting short or refusing a query.
func Session(own map[string]string) map[string]string {
	settings := map[string]string{
		"character_set_client": "utf8mb4", "character_set_results": "utf8mb4", "collation_connection": "utf8mb4_general_ci",
		"sql_mode": "'STRICT_ALL_TABLES'", "time_zone": "'+00:00'", "sql_select_limit": "18446744073709551615",
		"autocommit": "1", // else a reader would hold a snapshot open for ever
		// Each flavour passes over the comment with the other's time limit.
		"sql_big_selects": "1 /*!50708 , max_execution_time = 0 */ /*M! , max_statement_time = 0 */",
	}
	maps.Copy(settings, own)
	return settings
}

// Open returns a pool that has not connected yet.
func Open(c *mysql.Config) (*sql.DB, error) {
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
