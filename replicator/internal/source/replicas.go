package source

import (
	"context"
	"fmt"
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
}

// note records one reading of the source: the replicas that are connected, and whether it is writable.
func (r *seenReplicas) note(connected []uint32, isWritable bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lastSeen == nil {
		r.lastSeen = map[uint32]time.Time{}
	}
	for _, id := range connected {
		r.lastSeen[id] = now
	}
	if isWritable {
		maps.DeleteFunc(r.lastSeen, func(_ uint32, seen time.Time) bool { return now.Sub(seen) > forgetReplicaAfter })
	}
}

func (r *seenReplicas) ids() []uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.lastSeen))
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

// doubtUnlisted returns a doubt for each replica of the source that the topology does not list, and that therefore cannot be asked.
func (s *Source) doubtUnlisted(ctx context.Context, p sourceServer, listed []candidate, check OriginCheck) (doubts []doubt, err error) {
	if _, listsServers := s.Topology.(Candidates); !listsServers {
		return nil, nil // Such a topology has one fixed source.
	}
	err = s.noteReplicas(ctx, p)
	if fault.IsDenial(err) && p.Flavor == server.MariaDB {
		err = p.checkNeverHadReplica(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	known := append(slices.Clone(s.Topology.ServerIDs()), p.ServerID, check.Target.ServerID)
	for _, c := range listed {
		known = append(known, c.ServerID)
	}
	for _, id := range s.replicas.ids() {
		name := strconv.FormatUint(uint64(id), 10)
		if !slices.Contains(known, id) && !slices.Contains(check.Ignored, name) {
			doubts = append(doubts, doubt{server: name, reason: "the server with server_id " + name + " has replicated from it, and is not listed"})
		}
	}
	return doubts, nil
}

// checkNeverHadReplica is for an account that MariaDB does not show its replicas to. It needs no such grant if there have been none.
func (p sourceServer) checkNeverHadReplica(ctx context.Context, denial error) error {
	connections, err := server.Counter(ctx, p.db, "Slave_connections")
	if err != nil || connections == 0 {
		return err
	}
	return fmt.Errorf("cannot tell whether all its replicas are listed: %w; run: GRANT REPLICATION MASTER ADMIN ON *.* TO %s; or, %s",
		denial, p.Account, fixNameSource)
}
