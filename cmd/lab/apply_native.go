package main

import (
	"fmt"
	"net"
	"time"

	"github.com/truelag/truelag/internal/lab"
)

// nativeSetting is one way to tune the server's own applier. MariaDB always keeps commit order.
type nativeSetting struct {
	workers int
	ordered bool
}

func (s nativeSetting) String() string {
	return fmt.Sprintf("%d workers, commit order: %v", s.workers, s.ordered)
}

const nativeTrialTime = 1200 * time.Millisecond

// bestNative gives each setting a short trial on the next stretch of the backlog.
func (t *trial) bestNative(r *run) (best nativeSetting) {
	settings := []nativeSetting{{0, true}, {4, true}, {16, true}}
	if t.v != lab.MariaDB {
		settings = append(settings, nativeSetting{4, false}, nativeSetting{16, false})
	}
	bestRate := 0.0
	for len(settings) > 0 {
		r.part(func(r *run) {
			target := t.target(r)
			limit := nativeTrialTime
			if t.load.fewTransactions {
				limit = time.Hour
			}
			// A trial that runs out of backlog still has a fair rate, but the next needs a fresh target.
			for left := t.backlog.Transactions; len(settings) > 0 && left > t.backlog.Transactions/4; settings = settings[1:] {
				took := t.drainNative(r, target, settings[0], limit)
				before := left
				left = int(t.backlog.To.Minus(target.GTIDs()).Count())
				rate := float64(before-left) / took.Seconds()
				if rate > bestRate {
					best = settings[0]
					bestRate = rate
				}
				target.Replica("STOP REPLICA; RESET REPLICA")
			}
		})
	}
	return best
}

// drainNative returns when the backlog is applied, or at the limit.
func (t *trial) drainNative(r *run, target *lab.Server, s nativeSetting, limit time.Duration) time.Duration {
	_, port, _ := net.SplitHostPort(t.remoteAddress(r, t.source))
	position := "SOURCE_AUTO_POSITION=1"
	wait := "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ?)"
	if t.v == lab.MariaDB {
		position = "SOURCE_USE_GTID=slave_pos"
		wait = "SELECT MASTER_GTID_WAIT(?, ?)"
		target.Exec("SET GLOBAL gtid_slave_pos=?, GLOBAL slave_parallel_mode='optimistic', GLOBAL slave_parallel_threads=?", target.GTIDs().String(), s.workers)
	} else {
		target.Exec("SET GLOBAL replica_parallel_workers=?, GLOBAL replica_preserve_commit_order=?", s.workers, s.ordered)
	}
	target.Replica(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%s, SOURCE_USER='root', %s", port, position))
	start := time.Now()
	target.Replica("START REPLICA")
	target.Int(wait, t.backlog.To.String(), min(limit, 10*time.Minute).Seconds())
	return time.Since(start)
}
