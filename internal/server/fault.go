package server

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/errno"
	"github.com/truelag/truelag/internal/remedy"
)

// Fault is a failed Action, worded for the operator. Its cause quotes no row value and no SQL.
type Fault struct {
	Server string
	Denied bool // A grant is missing, so a retry is of no use until someone adds it.
	remedy.Problem
}

func newFault(what, fix string, err error) *Fault {
	return &Fault{Problem: remedy.Problem{Cause: remedy.Reword(what, err), Fix: fix}}
}

// What returns the action and the reason why it failed.
func (f *Fault) What() string { return f.Cause.Error() }

// Detail returns the message without the server's name.
func (f *Fault) Detail() string { return f.Problem.Error() }

func (f *Fault) Error() string { return f.Server + ": " + f.Detail() }

// AsFault finds the Fault in an error that a Conn returned.
func AsFault(err error) *Fault {
	if f, ok := errors.AsType[*Fault](err); ok {
		return f
	}
	return newFault(Mask(err), "", err)
}

// fault turns the error of an action into a Fault, with the fix if one is known.
func (c *Conn) fault(action Action, err error) *Fault {
	why := Mask(err)
	fix := connectionFix(c.opts, err)
	denied := errno.IsDenial(Errno(err))
	problem, explained := errors.AsType[*remedy.Problem](err)
	switch {
	case explained:
		why = problem.Cause.Error()
		fix = problem.Fix
	case denied && action.Grants != nil:
		why = "access denied"
		fix = "run: " + strings.Join(c.GrantSQL(c.Account, action), " ")
	case errors.Is(err, mysql.ErrInvalidConn):
		why = "the connection was closed, or timed out"
	case Errno(err) == errno.AccountLimit:
		fix = c.raiseLimitFix(exceededLimit(err))
	}
	f := newFault("cannot "+action.Name+": "+why, fix, err)
	f.Server = c.opts.Name
	f.Denied = denied
	return f
}

func connectionFix(o Options, err error) string {
	number := Errno(err)
	switch {
	case number == errno.LoginDenied && strings.TrimSpace(string(o.Password)) != string(o.Password):
		return fmt.Sprintf("check the password of user %q: it starts or ends with a space", o.User)
	case number == errno.LoginDenied || number == errno.NoPasswordLogin || number == errno.HostDenied:
		return fmt.Sprintf("check the password of user %q and any REQUIRE clause, or create the account (`truelag init` prints the SQL)", o.User)
	case number == errno.MustChangePassword || number == errno.PasswordExpired:
		return fmt.Sprintf("the password of user %q has expired; set it again with ALTER USER", o.User)
	case number == errno.TooManyConnections:
		return "the server has reached max_connections; raise it, or end idle sessions"
	case number == errno.UserConnections:
		return "raise the server's max_user_connections, or give the account a MAX_USER_CONNECTIONS of its own"
	case number == errno.HostBlocked:
		return "the server has blocked this host after failed connections; flush its host cache"
	case number == errno.TLSRequired:
		return "the server requires TLS; set tls.mode to required or stricter"
	case number == 0 && strings.Contains(err.Error(), "dial "):
		return "check that a server listens on " + o.Address
	}
	return ""
}
