package lab

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/truelag/truelag/internal/server"
)

// Server is a real mysqld or mariadbd. Its root account has no password.
type Server struct {
	Version Version
	ID      uint32  // This is its server_id.
	Address string  // The address is 127.0.0.1:PORT.
	Socket  string  // This is the path of its Unix socket.
	DataDir string  // The data directory holds its binlog files too.
	DB      *sql.DB // The pool logs in as root, and takes several statements at once.
	Info    server.Info
	Env     []string // These are added to its environment at the next start.

	t       T
	daemon  string
	flags   []string
	process *Process
}

var lastServerID atomic.Uint32

// Start runs a server with GTIDs and row logging. The flags override the lab's own.
func Start(t T, v Version, flags ...string) *Server {
	t.Helper()
	return StartAll(t, v, 1, flags...)[0]
}

// StartAll is Start for n servers at once, which is faster than one by one.
func StartAll(t T, v Version, n int, flags ...string) []*Server {
	t.Helper()
	servers := make([]*Server, n)
	for i := range servers {
		servers[i] = Prepare(t, v, flags...)
		servers[i].Launch()
	}
	for _, s := range servers {
		s.Await()
	}
	return servers
}

// WithoutGTIDs is the flag that turns MySQL's GTIDs off. MariaDB, which always has them, ignores it.
const WithoutGTIDs = "--loose-gtid-mode=OFF"

// Prepare makes a server's data directory, for Launch and Await.
func Prepare(t T, v Version, flags ...string) *Server {
	t.Helper()
	install := v.install(t)
	dir := TempDir(t)
	s := &Server{
		Version: v, ID: lastServerID.Add(1), Address: FreeAddress(t),
		Socket: filepath.Join(dir, "sock"), DataDir: filepath.Join(dir, "data"), t: t, daemon: install.daemon,
	}
	Must(t, os.CopyFS(s.DataDir, os.DirFS(install.template(t))))
	s.flags = slices.Concat(install.runFlags(), []string{
		"--datadir=" + s.DataDir, "--socket=" + s.Socket, "--tmpdir=" + dir, "--log-error=" + s.errorLog(),
		"--port=" + port(s.Address), fmt.Sprint("--server-id=", s.ID),
	}, flags)
	s.DB = Connect(t, s.Options())
	return s
}

func port(address string) string {
	_, p, _ := net.SplitHostPort(address)
	return p
}

// Connect returns a pool that takes several statements at once, and closes it afterwards.
func Connect(t T, o server.Options) *sql.DB {
	t.Helper()
	c, err := o.Driver()
	Must(t, err)
	c.MultiStatements = true
	c.InterpolateParams = true
	db, err := server.Open(c)
	Must(t, err)
	db.SetMaxIdleConns(32)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Name returns "db" and the server's id.
func (s *Server) Name() string { return fmt.Sprint("db", s.ID) }

// Options returns options that log in as root, without TLS.
func (s *Server) Options() server.Options {
	return server.Options{Name: s.Name(), Address: s.Address, User: "root", TLS: server.TLS{Mode: server.TLSDisabled}}
}

func (s *Server) errorLog() string { return filepath.Join(filepath.Dir(s.DataDir), "error.log") }

// Launch starts the process, with these flags added for good, and does not wait for it.
func (s *Server) Launch(flags ...string) {
	s.t.Helper()
	s.flags = append(s.flags, flags...)
	cmd := Command(s.t, s.daemon, s.flags...)
	cmd.Env = append(cmd.Env, s.Env...)
	s.process = Background(s.t, cmd)
}

// Await returns once a launched server answers.
func (s *Server) Await() {
	s.t.Helper()
	var err error
	Poll(func() bool {
		s.Info, err = server.Identify(context.Background(), s.DB)
		return err == nil || s.process.Exited()
	})
	if err != nil {
		log, _ := os.ReadFile(s.errorLog())
		s.t.Fatalf("%s did not start: %v\n%s", s.Version, err, log[max(0, len(log)-3000):])
	}
}

// Kill ends the server with SIGKILL, as a crash would.
func (s *Server) Kill() { s.process.Kill() }

// Shutdown stops the server cleanly.
func (s *Server) Shutdown() {
	s.t.Helper()
	s.process.Signal(syscall.SIGTERM)
	Wait(s.t, "the server to shut down", s.process.Exited)
}

// Restart kills the server if it runs, and starts it on the same data and port, with these flags added.
func (s *Server) Restart(flags ...string) {
	s.t.Helper()
	s.Kill()
	s.Launch(flags...)
	s.Await()
}

// Freeze makes the server hang: it accepts connections and answers nothing.
func (s *Server) Freeze() { s.process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { s.process.Signal(syscall.SIGCONT) }

// PID returns the server's process id.
func (s *Server) PID() int { return s.process.PID() }

// Exec runs statements that must succeed.
func (s *Server) Exec(query string, args ...any) {
	s.t.Helper()
	if _, err := s.DB.Exec(query, args...); err != nil {
		s.t.Fatalf("%s: %.300s: %v", s.Name(), query, err)
	}
}

// ExecUnlogged runs statements that stay out of the binlog.
func (s *Server) ExecUnlogged(query string, args ...any) {
	s.t.Helper()
	s.Exec("SET sql_log_bin=0; "+query+"; SET sql_log_bin=1", args...)
}

// Text returns the single value of a query. NULL is empty.
func (s *Server) Text(query string, args ...any) string {
	s.t.Helper()
	var v sql.NullString
	if err := s.DB.QueryRow(query, args...).Scan(&v); err != nil {
		s.t.Fatalf("%s: %.300s: %v", s.Name(), query, err)
	}
	return v.String
}

// Int returns the single number of a query.
func (s *Server) Int(query string, args ...any) int64 {
	s.t.Helper()
	n, err := strconv.ParseInt(s.Text(query, args...), 10, 64)
	Must(s.t, err)
	return n
}

// Rows returns the rows of a query by column name. NULL is empty.
func (s *Server) Rows(query string) []server.Row {
	s.t.Helper()
	rows, err := server.Query(context.Background(), s.DB, query)
	if err != nil {
		s.t.Fatalf("%s: %.300s: %v", s.Name(), query, err)
	}
	return rows
}
