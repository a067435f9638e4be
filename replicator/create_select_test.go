package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/lab"
)

// A server writes the CREATE of a CREATE ... SELECT in UTF-8, and labels it with the session's character set.
func TestCreateSelectInALatin1SessionKeepsItsText(t *testing.T) {
	t.Parallel()
	for _, version := range []lab.Version{lab.MySQL57, lab.MySQL84, lab.MariaDB} {
		t.Run(string(version), func(t *testing.T) {
			s := newScene(t, startPair(t, version, version, lab.WithoutGTIDs, "--loose-enforce-gtid-consistency=OFF"))
			r := s.start()
			s.write("CREATE TABLE t (id INT PRIMARY KEY, `né` VARCHAR(8) DEFAULT 'é日本', e ENUM('é', 'ß')) CHARSET utf8mb4; INSERT INTO t VALUES (1, 'a', 2)")
			s.write("SET NAMES latin1; CREATE TABLE copied SELECT * FROM t; CREATE TABLE unfilled SELECT * FROM t LIMIT 0; SET NAMES utf8mb4")
			// A client's own CREATE is in the session's character set, even if it looks like the server's.
			s.write("SET NAMES latin1; CREATE TABLE `typed` (\n  `né` varchar(8) DEFAULT 'é'\n)")
			s.converges(r)
			assert.Equal(t, "a", s.target.Text("SELECT `né` FROM "+s.db+".copied"))
		})
	}
}
