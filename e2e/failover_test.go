package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/status"
)

func TestAPipelineFindsTheNewOriginByItself(t *testing.T) {
	t.Parallel()
	for _, v := range lab.Versions(lab.MariaDB) {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			servers := lab.StartAll(t, v, 3)
			old := servers[0]
			promoted := servers[1]
			target := servers[2]
			promoted.Exec("SET GLOBAL read_only = ON")
			promoted.Follow(old)
			old.Exec("CREATE DATABASE shop; CREATE TABLE shop.journal (n INT); INSERT INTO shop.journal VALUES (1)")
			e := startExporter(t, lab.Config(old, promoted)+fmt.Sprintf("    pipelines: [{name: copy, target: {address: %q}, start: {gtid: ''}}]\n", target.Address))
			following := func(s *lab.Server) func(status.Replica) bool {
				return func(r status.Replica) bool {
					return r.Source == s.Name() && isCaughtUp(r) && r.Behind == reading.Some[uint64](0)
				}
			}
			awaitReplica(t, e, "copy", "following the origin", following(old))

			// Whether the pipeline gets this from the old origin or the new, it must apply it once.
			old.Exec("INSERT INTO shop.journal VALUES (2)")
			promoted.CatchUp(old)
			old.Kill()
			promoted.Replica("STOP REPLICA")
			promoted.Replica("RESET REPLICA ALL")
			promoted.Exec("SET GLOBAL read_only = OFF; INSERT INTO shop.journal VALUES (3)")

			r := awaitReplica(t, e, "copy", "following the promoted server", following(promoted))
			assert.Equal(t, reading.Some[uint64](0), r.Lost)
			assert.Equal(t, "1,2,3", target.Text("SELECT GROUP_CONCAT(n ORDER BY n) FROM shop.journal"))
		})
	}
}
