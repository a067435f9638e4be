package source

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// forgetReplicaAfter is how long a source must go on taking writes without a replica, to show that this has not replaced it.
const forgetReplicaAfter = 10 * time.Minute

// seenReplicas remembers when each replica was last connected to the source. One that is promoted leaves no trace there.
type seenReplicas struct {
	mu       sync.Mutex
	lastSeen map[uint32]time.Time // by server_id
	readAt   time.Time
}

// note records one reading of the source: the replicas that are connected, and whether it is writable.
func (r *seenReplicas) note(connected []uint32, isWritable bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lastSeen == nil {
		r.lastSeen = map[uint32]time.Time{}
	}
	r.readAt = now
	for _, id := range connected {
		r.lastSeen[id] = now
	}
	if isWritable {
		maps.DeleteFunc(r.lastSeen, func(_ uint32, seen time.Time) bool { return now.Sub(seen) > forgetReplicaAfter })
	}
}

// departed returns the replicas that were not connected at the latest reading.
func (r *seenReplicas) departed() []uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	isConnected := func(id uint32) bool { return r.lastSeen[id].Equal(r.readAt) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.lastSeen)), isConnected)
}

// noteReplicas asks the source which replicas are connected to it.
func (s *Source) noteReplicas(ctx context.Context, p sourceServer) error {
	rows, err := server.Query(ctx, p.db, p.ReplicasSQL())
	if err != nil {
		return err
	}
	var connected []uint32
	for _, row := range rows {
		connected = append(connected, uint32(row.Uint("server_id")))
	}
	var readOnly string
	if err := p.db.QueryRowContext(ctx, "SELECT @@global.read_only").Scan(&readOnly); err != nil {
		return err
	}
	s.replicas.note(connected, readOnly == "0" || readOnly == "OFF", time.Now())
	return nil
}

// watchReplicas keeps the replicas up to date until ctx ends, if the account may list them.
func (s *Source) watchReplicas(ctx context.Context, p sourceServer) {
	for fault.Sleep(ctx, time.Second) == nil {
		if err := s.noteReplicas(ctx, p); fault.IsDenial(err) {
			return
		}
	}
}

// doubtUnlisted returns a doubt for each replica that has left a read-only source, and that cannot be asked because it is not listed.
// A replica that is still connected has not been promoted.
func (s *Source) doubtUnlisted(ctx context.Context, p sourceServer, listed []candidate, check OriginCheck) (doubts []doubt, err error) {
	if _, listsServers := s.Topology.(Candidates); !listsServers {
		return nil, nil // Such a topology has one fixed source.
	}
	err = s.noteReplicas(ctx, p)
	if p.isWritable() || (fault.IsDenial(err) && p.Flavor == server.MariaDB) {
		return nil, nil // MariaDB shows its replicas only with a grant that a pipeline does not need.
	}
	if err != nil {
		return nil, err
	}
	known := append(slices.Clone(s.Topology.ServerIDs()), p.ServerID, check.Target.ServerID)
	for _, c := range listed {
		known = append(known, c.ServerID)
	}
	for _, id := range s.replicas.departed() {
		name := strconv.FormatUint(uint64(id), 10)
		if !slices.Contains(known, id) && !slices.Contains(check.Ignored, name) {
			doubts = append(doubts, doubt{server: name, reason: "the server with server_id " + name + " has stopped replicating from it, and is not listed"})
		}
	}
	return doubts, nil
}
