package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/rules"
)

// A strict session may alter its own shard, though another shard holds dates that the session would refuse.
func TestAlterOfAShardKeepsAnotherShardsInvalidDates(t *testing.T) {
	t.Parallel()
	for _, version := range []lab.Version{lab.MySQL84, lab.MariaDB} {
		t.Run(string(version), func(t *testing.T) {
			p := startPair(t, version, version)
			p.target.Exec("CREATE DATABASE dw")
			options := p.options()
			options.Rules.Routes = []rules.Route{{From: rules.Pattern{Schema: "s", Table: "o*"}, To: rules.Pattern{Schema: "dw", Table: "o"}}}
			r := p.run(t, options)
			p.source.Exec(`CREATE DATABASE s; CREATE TABLE s.o1 (id INT PRIMARY KEY, n INT, d DATE); CREATE TABLE s.o2 (id INT PRIMARY KEY, n INT, d DATE);
				SET sql_mode = 'ALLOW_INVALID_DATES'; INSERT INTO s.o2 VALUES (1, 1, '0000-00-00'), (2, 2, '2024-00-00'), (3, 3, '2024-02-31');
				SET sql_mode = 'TRADITIONAL'; ALTER TABLE s.o1 MODIFY n BIGINT`)
			r.catchUp()
			assert.Equal(t, "0000-00-00,2024-00-00,2024-02-31", p.target.Text("SELECT GROUP_CONCAT(CAST(d AS CHAR) ORDER BY id) FROM dw.o"))
		})
	}
}
