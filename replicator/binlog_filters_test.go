package replicator_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
	"github.com/truelag/truelag/replicator"
)

func TestDatabasesThatTheSourceDoesNotLog(t *testing.T) {
	t.Parallel()
	for flag, cause := range map[string]string{"--binlog-ignore-db=crm": "leaves database crm out", "--binlog-do-db=shop": "logs only the databases shop"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			p := pair{lab.Start(t, lab.MariaDB, flag), lab.Start(t, lab.MariaDB)}
			failed := func(options replicator.Options) []status.Check {
				return slices.DeleteFunc(replicator.Check(patiently(t), options, p.source.Options()), func(c status.Check) bool { return c.Result != status.Failed })
			}
			wide, narrow := p.options(), p.options()
			wide.Rules.Include, narrow.Rules.Include = patterns(t, "shop.*", "crm.*"), patterns(t, "shop.*")
			assert.Empty(t, failed(narrow))
			if checks := failed(wide); assert.Len(t, checks, 1) {
				assert.Contains(t, checks[0].What, cause)
			}
			p.source.Exec("CREATE DATABASE shop")
			p.run(t, wide).fails(cause)
			p.run(t, narrow).catchUp()
		})
	}
}
