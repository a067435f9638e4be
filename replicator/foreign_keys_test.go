package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// MariaDB hides the parent of a foreign key from an account with a global SELECT, which verify asks for to read routines.
func TestCascadeReachesMariaDBAccountWithGlobalSelect(t *testing.T) {
	t.Parallel()
	p := startPair(t, lab.MariaDB, lab.MariaDB)
	p.target.Exec(`CREATE USER mover@'127.0.0.1'; GRANT SELECT, BINLOG REPLAY ON *.* TO mover@'127.0.0.1';
		GRANT ALL ON truelag.* TO mover@'127.0.0.1'`)
	for _, kind := range []writer.Kind{writer.Rows, writer.SQL} {
		t.Run(string(kind), func(t *testing.T) {
			db := "by_" + string(kind)
			for _, s := range []*lab.Server{p.source, p.target} {
				s.Exec("CREATE DATABASE " + db + "; USE " + db + `; CREATE TABLE parent (id INT PRIMARY KEY);
					CREATE TABLE child (id INT PRIMARY KEY, CONSTRAINT up FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)`)
			}
			p.target.Exec("GRANT ALL ON " + db + ".* TO mover@'127.0.0.1'")
			options := p.options()
			options.Target.User = "mover"
			options.Writer = kind
			r := p.run(t, options)
			p.source.Exec("USE " + db + "; INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1), (2); DELETE FROM parent WHERE id = 1")
			r.catchUp()
			p.same(t, db)
			r.stop()

			// The same account must still see that a cascade is missing.
			p.target.Exec("ALTER TABLE " + db + ".child DROP FOREIGN KEY up")
			r = p.run(t, options)
			p.source.Exec("DELETE FROM " + db + ".parent")
			require.Contains(t, r.fails("cascading").Error, db+".child")
		})
	}
}
