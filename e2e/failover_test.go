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
			old, heir, target := servers[0], servers[1], servers[2]
			heir.Exec("SET GLOBAL read_only = ON")
			heir.Follow(old)
			old.Exec("CREATE DATABASE shop; CREATE TABLE shop.journal (n INT); INSERT INTO shop.journal VALUES (1)")
			e := export(t, lab.Config(old, heir)+fmt.Sprintf("    pipelines: [{name: copy, target: {address: %q}, start: {gtid: ''}}]\n", target.Address))
			following := func(s *lab.Server) func(status.Replica) bool {
				return func(r status.Replica) bool {
					return r.Source == s.Name() && isCaughtUp(r) && r.Behind == reading.Some[uint64](0)
				}
			}
			awaitRuling(t, e, "copy", "following the origin", following(old))

			// Whether the pipeline gets this from the old origin or the new, it must apply it once.
			old.Exec("INSERT INTO shop.journal VALUES (2)")
			heir.CatchUp(old)
			old.Kill()
			heir.Replica("STOP REPLICA")
			heir.Replica("RESET REPLICA ALL")
			heir.Exec("SET GLOBAL read_only = OFF; INSERT INTO shop.journal VALUES (3)")

			r := awaitRuling(t, e, "copy", "following its heir", following(heir))
			assert.Equal(t, reading.Some[uint64](0), r.Lost)
			assert.Equal(t, "1,2,3", target.Text("SELECT GROUP_CONCAT(n ORDER BY n) FROM shop.journal"))
		})
	}
}
