package schema

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/target"
)

// stubWriter stands for the sql writer if namesColumns is set, and otherwise for the rows writer.
type stubWriter struct {
	Writer
	namesColumns bool
}

func (w stubWriter) NamesColumns() bool { return w.namesColumns }

var alterations = []string{
	"ALTER TABLE d.t ADD c INT",
	"ALTER TABLE d.t MODIFY b INT AFTER id",
	"ALTER TABLE d.t CHANGE c c2 INT",
	"ALTER TABLE d.t ALTER a SET DEFAULT 5",
	"ALTER TABLE d.t MODIFY e ENUM('x', 'y', 'z')",
	"ALTER TABLE d.t MODIFY a INT UNSIGNED",
	"ALTER TABLE d.t DROP c2",
	"CREATE UNIQUE INDEX k ON d.t (a)",
	"DROP INDEX k ON d.t",
	"RENAME TABLE d.t TO d.x, d.u TO d.t, d.x TO d.u",
	"DROP TABLE d.t; CREATE TABLE d.t LIKE d.u",
	"ALTER TABLE d.t PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (9))",
	"ALTER TABLE d.t ADD PARTITION (PARTITION q VALUES LESS THAN (99))",
	"ALTER TABLE d.t REMOVE PARTITIONING",
	"ALTER TABLE d.t ADD FOREIGN KEY (b) REFERENCES d.u (id)",
}

func TestChangeCountMovesWithEveryAlteration(t *testing.T) {
	versions := []lab.Version{lab.MySQL84, lab.MariaDB}
	if lab.Full() {
		versions = append(versions, lab.MySQL57, lab.MySQL80, lab.MySQL9)
	}
	for _, version := range versions {
		t.Run(string(version), func(t *testing.T) {
			s := lab.Start(t, version)
			to, err := target.Open(t.Context(), s.Options())
			require.NoError(t, err)
			defer to.Close()
			testChangeCount(t, s, &Catalog{Target: to, Writer: stubWriter{}}, alterations)
			trigger := "CREATE TRIGGER d.g BEFORE INSERT ON d.t FOR EACH ROW SET NEW.a = 0"
			testChangeCount(t, s, &Catalog{Target: to, Writer: stubWriter{namesColumns: true}}, append([]string{trigger}, alterations...))
		})
	}
}

func testChangeCount(t *testing.T, s *lab.Server, catalog *Catalog, statements []string) {
	s.Exec(`DROP DATABASE IF EXISTS d; CREATE DATABASE d;
		CREATE TABLE d.t (id INT PRIMARY KEY, a INT, b INT, e ENUM('x', 'y')); CREATE TABLE d.u LIKE d.t`)
	holdsAfterWrite := func(condition string) bool {
		s.Exec("REPLACE INTO d.t (id) VALUES (1)")
		return s.Int("SELECT "+condition) == 1
	}
	for _, statement := range statements {
		var condition string
		lab.Wait(t, "a count that writes do not move", func() bool {
			count, err := catalog.readChangeCount(t.Context(), catalog.Target.DB)
			require.NoError(t, err)
			condition = count.condition()
			return holdsAfterWrite(condition)
		})
		s.Exec(statement)
		assert.False(t, holdsAfterWrite(condition), statement)
	}
}
