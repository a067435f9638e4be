package monitor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/status"
)

// inspectors tail the binlogs of a topology's origins, whichever servers those are.
type inspectors struct {
	supervisor *group // the only writer of running; nil while inspection is off
	running    atomic.Pointer[[]*inspector]
}

// inspector is the job for one origin.
type inspector struct {
	*group
	origin server.Options
	latest atomic.Pointer[status.Inspection]
}

func (i *inspector) options() server.Options { return i.origin }

// configure is called at each reload, and with the zero Options at the end, without the topology's mutex.
func (all *inspectors) configure(t *topology, o Options) {
	if all.supervisor != nil {
		all.supervisor.stop()
		all.supervisor = nil
	}
	if !o.Inspect {
		all.follow(t, nil)
		return
	}
	all.supervisor = newGroup()
	all.supervisor.every(500*time.Millisecond, func(context.Context) {
		origins := map[string]bool{}
		for _, s := range t.current().Servers {
			origins[s.Name] = s.Role == status.RoleOrigin
		}
		all.follow(t, slices.DeleteFunc(slices.Clone(o.Servers), func(s server.Options) bool { return !origins[s.Name] }))
	})
}

func (all *inspectors) list() []*inspector {
	if running := all.running.Load(); running != nil {
		return *running
	}
	return nil
}

func (all *inspectors) follow(t *topology, origins []server.Options) {
	kept := retain(all.list(), origins, func(o server.Options) string { return o.Name })
	running := fill(kept, func(i int) *inspector { return startInspector(t, origins[i]) })
	all.running.Store(&running)
}

func startInspector(t *topology, origin server.Options) *inspector {
	i := &inspector{group: newGroup(), origin: origin}
	i.latest.Store(&status.Inspection{Server: origin.Name})
	i.start(func(ctx context.Context) {
		inspect.Watch(ctx, origin, func(found status.Inspection) {
			if before := i.latest.Swap(&found); found.Error != "" && found.Error != before.Error {
				t.log.Warn().Str("server", origin.Name).Str("reason", found.Error).Msg("cannot inspect the binlog")
			}
		})
	})
	return i
}

func (all *inspectors) describe() (found status.Inspections) {
	for _, i := range all.list() {
		found = append(found, *i.latest.Load())
	}
	return found
}
