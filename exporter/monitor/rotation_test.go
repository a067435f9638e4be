package monitor_test

import (
	"testing"
	"time"

	"github.com/truelag/truelag/internal/inspect"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestARotationIsNoLagWithoutGTIDs(t *testing.T) {
	onEach(t, func(t *testing.T, v lab.Version) {
		servers := lab.StartAll(t, v, 3, lab.WithoutGTIDs)
		origin, middle, leaf := servers[0], servers[1], servers[2]
		middle.FollowOn(origin, lab.Channel{ByOffset: true})
		leaf.FollowOn(middle, lab.Channel{ByOffset: true})
		o := options()
		for _, s := range servers {
			o.Servers = append(o.Servers, s.MonitorAccount(inspect.ReadBinlog))
		}
		origin.Exec("CREATE DATABASE a")
		middle.CatchUp(origin)
		leaf.CatchUp(middle)
		middle.Replica("STOP REPLICA")
		origin.Exec("FLUSH BINARY LOGS")

		w := watch(t, o)
		w.await(middle, func(r status.Replica) bool { return r.Lag == reading.Some[reading.Seconds](0) })
		w.await(leaf, well)

		// A session can claim any original commit time.
		if origin.Info.IsMySQL(8, 0, 0) {
			origin.Exec("SET SESSION original_commit_timestamp = 1000000000000000; CREATE DATABASE b")
		} else {
			origin.Exec("CREATE DATABASE b")
		}
		committed := time.Now()
		w.await(middle, behind(1))
		truth := func() reading.Seconds { return reading.InSeconds(time.Since(committed)) }
		assertDated(t, watch(t, o), middle.Name(), truth, 1.5)
	}, lab.MySQL84, lab.MariaDB)
}
