package copier

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/apply"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/copyplan"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/source"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// Copier carries a copy on, for one run of a pipeline. Set the exported fields, and call Prepare and then Run.
type Copier struct {
	Progress *Progress
	// Workers is how many ranges are loaded at once, and how many tables get their indexes at once.
	Workers int
	// BatchRows is the pipeline's `batch`. One below the default makes the ranges smaller too.
	BatchRows int
	// MaxThreadsRunning is the load on either server above which no range is begun; 0 is that server's max_connections.
	MaxThreadsRunning int
	OtherRules        OtherRules

	Source  *source.Source
	Target  *target.Server
	Store   *checkpoint.Store
	Stream  *apply.State
	DDL     *ddlexec.Executor
	Catalog *schema.Catalog
	Writer  writer.Writer
	Gauges  *Gauges
	Log     zerolog.Logger

	from sourceServer
	gate gate
	// tripSize is how many bytes a loader sends at once.
	tripSize int
	throttle throttle
	// largeRows is held while a range with very large rows is loaded, so that only one such row is in memory.
	largeRows chan struct{}
	// freeBuilders holds the slots of the index builders that are not in use.
	freeBuilders chan int
	// Only Run's goroutine uses loaders. They keep their sessions on the target from round to round.
	loaders []*loader

	// The fields below belong to the planner's goroutine. Run reaches them only through step.

	// cascades is nil until it is needed, and again after DDL that may have changed it.
	cascades    *copyplan.Cascades
	hasCascades bool
	// destinations caches where the rules send each table of the binlog, in lower case.
	destinations map[*binlog.Table]ddl.Name
	// trail is set only while the stream is stepped past snapshots.
	trail  *copyplan.Trail
	lastXA time.Time
	// passedDDL is the DDL since the present round chose its tables.
	passedDDL []*ddl.Statement
	// ended says that the run is about to end, and that the stream must apply nothing more.
	ended bool
}

// Gauges are the figures of a pipeline's copies that outlive a run.
type Gauges struct {
	// Rows counts the rows that this process has copied.
	Rows      atomic.Uint64
	Throttled atomic.Bool
	// timeouts counts the rounds that have run out of time. Each makes the later ranges smaller.
	timeouts atomic.Int32
}

// sourceServer is the server that a run copies from. The run ends if another becomes the source.
type sourceServer struct {
	db      *sql.DB
	options server.Options
	info    server.Info
}

// named marks an error as the source's.
func (s sourceServer) named(err error) error { return source.Named(s.options, err) }

// These divide checkpoint.CopySlots among the sessions on the target. The loaders have the first ones.
const (
	maxWorkers   = 16
	builderSlots = maxWorkers
	ddlSlots     = 2 * maxWorkers
)

// ErrRestart says that the copy has stored something which only a new run can act on.
var ErrRestart = errors.New("the copy needs a new run")

func (c *Copier) connect(ctx context.Context) (err error) {
	c.Workers = min(c.Workers, maxWorkers)
	c.BatchRows = max(min(c.BatchRows, usualBatchRows)>>(3*c.Gauges.timeouts.Load()), 1)
	c.largeRows = make(chan struct{}, 1)
	c.freeBuilders = make(chan int, c.Workers)
	for i := range c.Workers {
		c.freeBuilders <- builderSlots + i
	}
	if err := c.chooseTripSize(ctx); err != nil {
		return err
	}
	if c.from.db, c.from.options, err = c.Source.DB(); err != nil {
		return err
	}
	_, c.from.info, err = c.Source.Connect(ctx)
	return err
}

// chooseTripSize has more sent at once to a distant target, which is idle while each reply travels.
func (c *Copier) chooseTripSize(ctx context.Context) error {
	const (
		distant       = 3 * time.Millisecond
		usualTrip     = 1 << 20
		longTrip      = 3 << 20
		bytesInFlight = 12 << 20 // Each is held about five times.
	)
	c.tripSize = usualTrip
	for range 2 { // The first may have to connect.
		began := time.Now()
		if _, err := c.Target.DB.ExecContext(ctx, "DO 1"); err != nil || time.Since(began) < distant {
			return err
		}
	}
	c.tripSize = min(longTrip, bytesInFlight/c.Workers, c.Target.MaxPacket/2)
	return nil
}

// Run copies until the copy is whole, and then returns nil. The stream must be running beside it.
func (c *Copier) Run(ctx context.Context) error {
	defer c.closeLoaders()
	defer c.Gauges.Throttled.Store(false)
	group, ctx := errgroup.WithContext(ctx)
	watching, stopWatching := context.WithCancel(ctx)
	group.Go(func() error { return c.watchSource(watching) })
	group.Go(func() error {
		defer stopWatching()
		if err := c.estimateRows(ctx); err != nil {
			return err
		}
		for {
			isWhole, err := c.advance(ctx, group)
			if isWhole || err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

// watchSource returns an error when another server becomes the source. The old one may never answer again.
func (c *Copier) watchSource(ctx context.Context) error {
	for fault.Sleep(ctx, 200*time.Millisecond) == nil {
		options, known := c.Source.Topology.Source()
		if known && options != c.from.options {
			return c.from.named(source.ErrMoved)
		}
	}
	return nil
}

// advance does the next piece of work. It starts index builds in the background.
func (c *Copier) advance(ctx context.Context, background *errgroup.Group) (isWhole bool, err error) {
	if err := c.awaitTurn(ctx); err != nil {
		return false, err
	}
	if len(c.Progress.currentOrder().Held) > 0 {
		return false, c.takeInHeld(ctx)
	}
	if err := c.startIndexBuilds(ctx, background); err != nil {
		return false, err
	}
	if len(c.Progress.where(func(t *table) bool { return !t.state.Ranges.IsComplete() })) > 0 {
		return false, c.runRound(ctx)
	}
	if !c.isWhole() {
		return false, fault.Sleep(ctx, 10*time.Millisecond)
	}
	err = c.step(ctx, func(stepper *apply.Stepper) error {
		isWhole = c.isWhole() // DDL may have added a table.
		if !isWhole {
			return nil
		}
		if err := c.Store.EndCopy(ctx, c.Progress.deleteAll()); err != nil {
			return err
		}
		stepper.EndCopy()
		return nil
	})
	return isWhole, err
}

func (c *Copier) isWhole() bool {
	return len(c.Progress.where(func(t *table) bool { return t.building || !t.state.isDone() })) == 0
}

// step calls drive on the planner's goroutine, while no job is open and the stream starts none by itself.
func (c *Copier) step(ctx context.Context, drive func(*apply.Stepper) error) error {
	return c.Stream.RunStepwise(ctx, nil, drive)
}

// catchUp returns once the stream is less than a moment behind the source.
func (c *Copier) catchUp(ctx context.Context) error {
	for {
		end, err := source.End(ctx, c.from.db, c.from.info)
		if err != nil {
			return c.from.named(err)
		}
		tooLate := time.After(2 * time.Second)
		for isInTime := true; isInTime; {
			applied, moved := c.Stream.Applied()
			if (source.Goal{Position: end}).MayBeReached(applied.Value) {
				return nil
			}
			select {
			case <-moved:
			case <-tooLate:
				isInTime = false
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// openSession opens a session on the target that a new owner of the pipeline will end.
func (c *Copier) openSession(ctx context.Context, slot int) (*target.Conn, error) {
	conn, err := c.Target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.Store.RegisterCopySession(ctx, conn, slot); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// save changes the states of some tables, in a transaction of its own.
func (c *Copier) save(ctx context.Context, tables []*table, change func(*tableState)) error {
	return c.Progress.update(tables, func(_ *table, s *tableState) { change(s) },
		func(statements ...string) error { return c.Store.SaveCopy(ctx, statements...) })
}

func (c *Copier) markStale(ctx context.Context, tables []*table) error {
	return c.save(ctx, tables, func(s *tableState) {
		s.forgetRows()
		s.Stale = true
	})
}

// startAgain has the next run empty some of the source's tables on the target, and copy them anew. It returns ErrRestart.
func (c *Copier) startAgain(ctx context.Context, why string, names ...ddl.Name) error {
	var tables []*table
	for _, name := range names {
		c.Log.Warn().Stringer("table", name).Str("reason", why).Msg("the copy of a table starts again")
		tables = append(tables, c.track(name))
	}
	if err := c.markStale(ctx, tables); err != nil {
		return err
	}
	return ErrRestart
}
