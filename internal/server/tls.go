package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
)

// TLSMode is the mysql client's ssl-mode.
type TLSMode uint8

// These are the modes. The zero value is the mysql client's default.
const (
	TLSPreferred TLSMode = iota
	TLSDisabled
	TLSRequired
	TLSVerifyCA
	TLSVerifyIdentity
)

func (m TLSMode) verifies() bool { return m == TLSVerifyCA || m == TLSVerifyIdentity }

// TLS holds PEM text rather than file names, so that a reload sees a renewed certificate as a change.
type TLS struct {
	Mode       TLSMode
	CA         string // An empty CA means the system's authorities.
	Cert       string
	Key        Secret
	ServerName string // An empty ServerName means the host of the address.
	Legacy     bool   // Legacy lets a verifying mode accept old protocol versions and ciphers, as the other modes do.
}

// TLSConfig returns nil when no TLS is to be tried. Under TLSPreferred it applies only if the server offers TLS.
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
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM([]byte(o.TLS.CA)) {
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
	if o.TLS.Legacy || !o.TLS.Mode.verifies() {
		c.MinVersion = tls.VersionTLS10
		c.CipherSuites = legacyCiphers()
	}
	return c, nil
}

// legacyCiphers adds RSA key exchange to Go's own choice, because MySQL 5.7 has no ECDHE. A newer server still gets a newer cipher.
func legacyCiphers() []uint16 {
	var modern []uint16
	for _, suite := range tls.CipherSuites() {
		modern = append(modern, suite.ID)
	}
	return slices.Concat(modern, []uint16{
		tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
		tls.TLS_RSA_WITH_AES_128_CBC_SHA256, tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA,
	})
}

// verifyChain checks who signed the certificate but not whom it names, as VERIFY_CA does.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
