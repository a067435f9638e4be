package replicator_test

import (
	"testing"

	"github.com/truelag/truelag/replicator/internal/writer"
)

// A column with ON UPDATE CURRENT_TIMESTAMP takes the target's clock in any write that does not assign it.
func TestTargetsClockStaysOutOfRows(t *testing.T) {
	scenes(t, map[string]func(scene){"updates within one second": bothWriters(testUpdatesWithinOneSecond)})
}

// testUpdatesWithinOneSecond has the source's clock stand still, so that its updates leave the column as it was.
func testUpdatesWithinOneSecond(s scene, kind writer.Kind) {
	const stopClock = "SET timestamp = 1700000000; "
	r := s.start(using(kind))
	for table, keys := range map[string]string{
		"outside_keys":       "PRIMARY KEY (id)",
		"in_key":             "PRIMARY KEY (at, id)",
		"in_key_with_unique": "PRIMARY KEY (at, id), UNIQUE (id)",
		"in_unique":          "PRIMARY KEY (id), UNIQUE (at, id)",
		"without_key":        "KEY (id)",
	} {
		s.write(stopClock+`CREATE TABLE %s (id INT NOT NULL, n INT, at TIMESTAMP NOT NULL DEFAULT NOW() ON UPDATE NOW(), %s);
			INSERT INTO %[1]s (id) VALUES (1), (2), (3)`, table, keys)
		r.catchUp() // Otherwise the updates would be merged into the inserts.
		s.write(stopClock+"UPDATE %s SET n = 1", table)
		s.converges(r)
		s.write(stopClock+minimalImages+"UPDATE %s SET n = 2", table)
		s.converges(r)
	}
}
