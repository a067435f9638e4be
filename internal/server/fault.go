package server

import (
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
	login, explained := errors.AsType[*loginError](err)
	switch {
	case explained:
		why, fix = login.why, login.fix
	case denied && action.Grants != nil:
		why, fix = "access denied", "run: "+strings.Join(c.GrantSQL(c.Account, action), " ")
	case errors.Is(err, mysql.ErrInvalidConn):
		why = "the connection was closed, or timed out"
	case errno == errAccountLimit:
		fix = c.liftLimit(exceededLimit(err))
	}
	return &Fault{Server: c.opts.Name, What: "cannot " + action.Name + ": " + why, Fix: fix, Denied: denied, err: err}
}

func connectionFix(o Options, err error) string {
	errno := Errno(err)
	switch {
	case errno == 1045 && strings.TrimSpace(string(o.Password)) != string(o.Password):
		return fmt.Sprintf("check the password of user %q: it starts or ends with a space", o.User)
	case errno == 1045 || errno == 1698 || errno == 1130:
		return fmt.Sprintf("check the password of user %q and any REQUIRE clause, or create the account (`truelag init` prints the SQL)", o.User)
	case errno == 1820 || errno == 1862:
		return fmt.Sprintf("the password of user %q has expired; set it again with ALTER USER", o.User)
	case errno == 1040:
		return "the server has reached max_connections; raise it, or end idle sessions"
	case errno == errUserConnections:
		return "raise the server's max_user_connections, or give the account a MAX_USER_CONNECTIONS of its own"
	case errno == 1129:
		return "the server has blocked this host after failed connections; flush its host cache"
	case errno == 3159:
		return "the server requires TLS; set tls.mode to required or stricter"
	case errno == 0 && strings.Contains(err.Error(), "dial "):
		return "check that a server listens on " + o.Address
	}
	return ""
}
