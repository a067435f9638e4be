package replicator_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator"
)

func TestWaitNeedsTheOrigin(t *testing.T) {
	trios(t, []lab.Version{lab.MySQL84, lab.MariaDB}, []trioTest{
		{"the old origin has become a replica", testWaitOldOriginIsReplica},
		{"a replica has been promoted", testWaitReplicaPromoted},
		{"a replica has been promoted beside a writable source", testWaitBothWritable},
		{"a promoted replica still runs its applier", testWaitPromotedWithApplier},
		{"a replica of the target is no origin", testWaitReplicaOfTarget},
		{"a server cannot be asked", testWaitUnansweredServer},
		{"a replica is not listed", testWaitUnlistedReplica},
		{"the source is unknown and then unreachable", testWaitForSource},
	})
}

// listedTopology lists some servers, and follows a switchover only when the test says so.
type listedTopology struct {
	source  atomic.Pointer[server.Options]
	asked   atomic.Int64
	servers []server.Options
	ids     []uint32
}

func (l *listedTopology) ServerIDs() []uint32                { return l.ids }
func (l *listedTopology) CandidateOrigins() []server.Options { return l.servers }

func (l *listedTopology) Source() (server.Options, bool) {
	l.asked.Add(1)
	source := l.source.Load()
	if source == nil {
		return server.Options{}, false
	}
	return *source, true
}

// listAll returns a topology of the three servers and some more, whose source is the first.
func (s trio) listAll(more ...server.Options) *listedTopology {
	l := &listedTopology{servers: append(more, s.source.Options(), s.target.Options(), s.third.Options())}
	l.ids = []uint32{uint32(s.third.Int("SELECT @@server_id"))}
	l.source.Store(new(s.source.Options()))
	return l
}

func (s trio) runIn(l *listedTopology, options replicator.Options) *replicator.Pipeline {
	p := replicator.New(options, l, zerolog.Nop())
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { p.Run(ctx) })
	s.Cleanup(func() {
		cancel()
		done.Wait()
	})
	return p
}

func (s trio) makeReadOnly(each *lab.Server) {
	each.Exec("SET GLOBAL read_only = ON")
	s.Cleanup(func() { each.Exec("SET GLOBAL read_only = OFF") })
}

// promoteThird returns once the pipeline and the third server have the source's row, and the third server no longer replicates.
func (s trio) promoteThird(p *replicator.Pipeline) {
	s.third.Follow(s.source)
	s.insert(1)
	s.third.CatchUp(s.source)
	_, err := p.Wait(patiently(s.T))
	require.NoError(s, err, "a writable replica has not taken the source's place")
	s.third.Replica("STOP REPLICA")
	s.third.Replica("RESET REPLICA ALL")
}

func testWaitOldOriginIsReplica(s trio) {
	unnamed, named := s.options(), s.options()
	named.Source = s.source.Name()
	r := s.run(s.T, unnamed)
	r.catchUp()
	s.makeReadOnly(s.source)
	s.source.Follow(s.third)
	_, err := r.Wait(s.Context())
	assert.ErrorContains(s, err, "it has a source of its own")
	s.source.Replica("STOP REPLICA")
	_, err = r.Wait(s.Context())
	assert.ErrorContains(s, err, "it has a source of its own")

	_, err = s.run(s.T, named).Wait(patiently(s.T))
	assert.NoError(s, err)
}

func testWaitReplicaPromoted(s trio) {
	l := s.listAll()
	p := s.runIn(l, s.options())
	s.promoteThird(p)
	s.makeReadOnly(s.source)
	s.on(s.third, "INSERT INTO t VALUES (2)")
	_, err := p.Wait(s.Context())
	assert.ErrorContains(s, err, s.third.Name()+" is writable")

	l.source.Store(new(s.third.Options()))
	_, err = p.Wait(patiently(s.T))
	require.NoError(s, err)
	assert.EqualValues(s, 2, s.count("t"))
}

func testWaitBothWritable(s trio) {
	p := s.runIn(s.listAll(), s.options())
	s.promoteThird(p)
	_, err := p.Wait(patiently(s.T))
	require.NoError(s, err)
	s.on(s.third, "INSERT INTO t VALUES (2)")
	_, err = p.Wait(s.Context())
	assert.ErrorContains(s, err, s.third.Name()+" has transactions that the source lacks")
}

// The third server is writable here too, but it has a history of its own.
func testWaitUnansweredServer(s trio) {
	link := lab.NewLink(s.T, s.third.Address)
	link.Cut()
	down := s.third.Options()
	down.Name = "down"
	down.Address = link.Address
	p := s.runIn(s.listAll(down), s.options())
	s.insert(1)
	s.on(s.third, "INSERT INTO t VALUES (2)")
	report, err := p.Wait(patiently(s.T))
	require.NoError(s, err)
	assert.Contains(s, report.Warning, "still takes writes")

	s.makeReadOnly(s.source)
	report, err = p.Wait(patiently(s.T), "down")
	require.NoError(s, err)
	assert.Empty(s, report.Warning)
	_, err = p.Wait(s.Context())
	assert.ErrorContains(s, err, "down cannot be asked")
	assert.ErrorContains(s, err, "wait with --ignore-server=down")
}

func testWaitForSource(s trio) {
	link := lab.NewLink(s.T, s.source.Address)
	link.Cut()
	behindLink := s.source.Options()
	behindLink.Address = link.Address
	l := &listedTopology{}
	r := &running{Pipeline: s.runIn(l, s.options())}
	s.insert(1)
	err := waitBriefly(s.T, r)
	assert.ErrorContains(s, err, "source unknown")
	assert.ErrorIs(s, err, context.DeadlineExceeded)

	l.source.Store(&behindLink)
	result := make(chan error, 1)
	ctx := patiently(s.T)
	go func() {
		_, err := r.Wait(ctx)
		result <- err
	}()
	before := l.asked.Load()
	lab.Wait(s.T, "several attempts", func() bool { return l.asked.Load() > before+5 })
	link.Heal()
	require.NoError(s, <-result)
	assert.EqualValues(s, 1, s.count("t"))
}
