package server

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/remedy"
)

// replyTimeout is how long a query may go unanswered before its connection is taken to be dead.
const replyTimeout = 10 * time.Second

var errAnotherServer = &remedy.Problem{
	Cause: errors.New("another server has taken this address, or it is being rebuilt"),
	Fix:   "truelag watches it again when it replicates with this topology",
}

// Conn is one monitoring connection. It connects when it is used, and again after a failure.
// It is for one goroutine, so it has at most one query in flight.
type Conn struct {
	Info // This describes the server as of the last login.

	opts   Options
	db     *sql.DB
	conn   *sql.Conn                // conn is nil while not connected.
	socket atomic.Pointer[net.Conn] // This is the socket under conn, which Interrupt closes.
	id     uint64                   // This is the server's CONNECTION_ID() for conn.
	// driverConn is the driver's own connection under conn. Only guard uses it.
	driverConn driver.Conn
	// abandoned is the id of an earlier connection whose query timed out, and may still be waiting on the server.
	abandoned uint64

	// These fields are read anew for each connection.
	traits          traits
	placement       placement
	settingsPlan    *settingsPlan
	statusQueries   [statusParts]repeatedQuery
	last            statusRows // Its rows belong to statusQueries.
	connectionLimit int        // This is the account's own limit, or else the server's limit for every account.
}

// traits are the server's settings that cannot change without a restart.
type traits struct {
	logsBinlog, logsUpdates, performanceSchema, groupReplication bool
}

// NewConn returns a Conn that has not connected yet.
func NewConn(o Options) *Conn { return &Conn{opts: o} }

// Close disconnects. The Conn can be used again.
func (c *Conn) Close() {
	if c.conn != nil {
		_ = c.conn.Close()
	}
	if c.db != nil {
		_ = c.db.Close()
	}
	c.db = nil
	c.conn = nil
}

// Interrupt makes any query in flight fail. Unlike the other methods, it may be called from any goroutine.
func (c *Conn) Interrupt() {
	socket := c.socket.Load()
	if socket != nil {
		_ = (*socket).Close()
	}
}

// Do runs use on the connection. An error comes back as a *Fault that says what could not be done.
func (c *Conn) Do(ctx context.Context, what Action, use func(*sql.Conn) error) error {
	if err := c.Connect(ctx); err != nil {
		return err
	}
	if c.abandoned != 0 {
		if err := c.guard(func() error { return c.awaitAbandoned(ctx) }); err != nil {
			return c.fault(what, err)
		}
	}
	started := time.Now()
	err := c.guard(func() error { return use(c.conn) })
	if err == nil {
		return nil
	}
	if time.Since(started) >= replyTimeout {
		c.abandoned = c.id
		err = fmt.Errorf("no reply in %v", replyTimeout)
	}
	// Only a new connection gets a new global grant, and only a new one is sure to be in a clean state.
	c.Close()
	return c.fault(what, err)
}

// guard turns a panic into an error, and disconnects. The driver panics on some garbled replies,
// and one bad server must not end the monitoring of all the others.
func (c *Conn) guard(talk func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		err = fmt.Errorf("its reply cannot be decoded: %v", cause)
		c.Interrupt()
		if c.conn != nil {
			_ = c.driverConn.Close()
		}
		c.conn = nil // database/sql may still hold its lock, and then closing it would wait for ever.
		c.Close()
	}()
	return talk()
}

// awaitAbandoned fails while the old query waits. A wait for a mutex outlives its client, so asking again
// would pile up threads on a server that is already in trouble.
func (c *Conn) awaitAbandoned(ctx context.Context) error {
	var waiting bool
	err := c.conn.QueryRowContext(ctx, fmt.Sprintf(
		"SELECT COUNT(*) FROM information_schema.processlist WHERE id = %d AND command <> 'Sleep' AND time >= %d",
		c.abandoned, replyTimeout/time.Second/2)).Scan(&waiting)
	switch {
	case err != nil:
		c.Close()
		return err
	case waiting:
		return errors.New("the previous query is still waiting on the server")
	}
	c.abandoned = 0
	return nil
}

// Connect logs in, unless it already has.
func (c *Conn) Connect(ctx context.Context) error {
	if c.conn != nil {
		return nil
	}
	if err := c.guard(func() error { return c.connect(ctx) }); err != nil {
		c.Close()
		return c.fault(LogIn, err)
	}
	return nil
}

func (c *Conn) connect(ctx context.Context) error {
	config, err := c.opts.Driver()
	if err != nil {
		return err
	}
	config.ReadTimeout = replyTimeout
	config.WriteTimeout = replyTimeout
	config.MultiStatements = true
	config.InterpolateParams = true
	config.CheckConnLiveness = false
	config.Params = Session(map[string]string{"lock_wait_timeout": "1", "sql_select_limit": "10000"})
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{}).DialContext(ctx, network, address)
		if err == nil {
			c.socket.Store(&socket)
		}
		return socket, err
	}
	c.db, err = Open(config)
	if err != nil {
		return err
	}
	c.conn, err = c.db.Conn(ctx)
	if err != nil {
		return err
	}
	_ = c.conn.Raw(func(raw any) error {
		c.driverConn, _ = raw.(driver.Conn)
		return nil
	})
	info, err := Identify(ctx, c.conn)
	tooOld := checkVersion(info)
	if tooOld != nil {
		return tooOld // An old version also explains any error from Identify.
	}
	if err != nil {
		return err
	}
	if c.opts.Expect != (reading.Identity{}) && info.Identity != c.opts.Expect {
		return errAnotherServer
	}
	c.Info = info
	c.placement = placement{}
	c.settingsPlan = nil
	c.statusQueries = [statusParts]repeatedQuery{}
	c.last = statusRows{}
	return c.readTraits(ctx)
}

// readTraits reads what stays the same for as long as the connection lasts.
func (c *Conn) readTraits(ctx context.Context) error {
	query := "SELECT CONNECTION_ID(), @@max_user_connections, @@log_bin, @@" + c.variableName("log_replica_updates") + ", @@performance_schema, " +
		"(SELECT COUNT(*) FROM information_schema.plugins WHERE plugin_name = 'group_replication' AND plugin_status = 'ACTIVE')"
	return c.conn.QueryRowContext(ctx, query).Scan(&c.id, &c.connectionLimit,
		&c.traits.logsBinlog, &c.traits.logsUpdates, &c.traits.performanceSchema, &c.traits.groupReplication)
}

// checkVersion refuses a server that is too old for truelag to read. It accepts an Info that has no version.
func checkVersion(i Info) error {
	name := "MySQL"
	oldest := Version{5, 7}
	if i.Flavor == MariaDB {
		name = "MariaDB"
		oldest = Version{10, 1}
	}
	if i.Version == (Version{}) || i.Version.AtLeast(oldest[0], oldest[1], 0) {
		return nil
	}
	return &remedy.Problem{
		Cause: fmt.Errorf("it is %s %v, and truelag needs %[1]s %[3]d.%d or later", name, i.Version, oldest[0], oldest[1]),
		Fix:   "upgrade it, or take it out of the config",
	}
}
