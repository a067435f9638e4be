package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// Fault is a failed Action, worded for the operator.
type Fault struct {
	Server string
	What   string // the action and why it failed
	Fix    string // empty if none is known
	Denied bool   // trying again is of no use until someone acts
	err    error
}

func (f *Fault) Unwrap() error { return f.err }

// Detail is the message without the server's name.
func (f *Fault) Detail() string {
	if f.Fix == "" {
		return f.What
	}
	return f.What + "; " + f.Fix
}

func (f *Fault) Error() string { return f.Server + ": " + f.Detail() }

// AsFault finds the Fault in an error that a Conn returned.
func AsFault(err error) *Fault {
	if f, ok := errors.AsType[*Fault](err); ok {
		return f
	}
	return &Fault{What: Mask(err), err: err}
}

func (c *Conn) fault(action Action, err error) *Fault {
	why, fix := Mask(err), connectionFix(c.opts, err)
	errno := Errno(err)
	denied := errno == 1044 || errno == 1142 || errno == 1143 || errno == 1227
	if denied && action.Grants != nil {
		why, fix = "access denied", "run: "+strings.Join(c.GrantSQL(c.Account, action), " ")
	}
	if errors.Is(err, mysql.ErrInvalidConn) {
		why = "the connection was closed, or timed out"
	}
	return &Fault{Server: c.opts.Name, What: "cannot " + action.Name + ": " + why, Fix: fix, Denied: denied, err: err}
}

func connectionFix(o Options, err error) string {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unsigned := errors.AsType[x509.UnknownAuthorityError](err)
	switch errno := Errno(err); {
	case errno == 1045 && strings.TrimSpace(string(o.Password)) != string(o.Password):
		return fmt.Sprintf("check the password of user %q: it starts or ends with a space", o.User)
	case errno == 1045 || errno == 1698 || errno == 1130:
		return fmt.Sprintf("check the password of user %q and any REQUIRE clause, or create the account (`truelag init` prints the SQL)", o.User)
	case errno == 1129:
		return "the server has blocked this host after failed connections; flush its host cache"
	case errno == 3159:
		return "the server requires TLS; set tls.mode to required or stricter"
	case errors.Is(err, mysql.ErrNoTLS):
		return "turn TLS on in the server, or set tls.mode to preferred"
	case unverified || unsigned:
		return "check tls.ca_file, and set tls.server_name to a name in the server's certificate"
	case errno == 0 && strings.Contains(err.Error(), "dial "):
		return "check that a server listens on " + o.Address
	}
	return ""
}
