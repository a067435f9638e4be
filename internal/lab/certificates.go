package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"
)

// Certificates are the PEM files of a new authority, and of one certificate from it that suits a server or a client.
type Certificates struct{ CA, Cert, Key string }

// NewCertificates issues a certificate for a host name.
func NewCertificates(t T, host string) Certificates {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	write := func(kind string) func([]byte, error) string {
		return func(der []byte, err error) string {
			Must(t, err)
			return WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
		}
	}
	from := time.Now().Add(-time.Hour)
	until := time.Now().Add(24 * time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, NotBefore: from, NotAfter: until}
	return Certificates{
		CA:   write("CERTIFICATE")(x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)),
		Cert: write("CERTIFICATE")(x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), key)),
		Key:  write("PRIVATE KEY")(x509.MarshalPKCS8PrivateKey(key)),
	}
}
