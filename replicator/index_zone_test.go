package replicator_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/replicator/internal/writer"
)

// TestIndexOnLocalTimeKeepsOneZone covers sessions whose zone is not the source's default. The source's host is at +03:00.
func TestIndexOnLocalTimeKeepsOneZone(t *testing.T) {
	scenes(t, map[string]func(scene){
		"rows in another zone":             bothWriters(testIndexedRowsInOtherZone),
		"an index built in another zone":   testIndexBuiltInOtherZone,
		"an index built in the usual zone": bothWriters(testIndexBuiltInDefaultZone),
	})
}

const (
	notDefaultZone = "which is not the source's default"
	localDayTable  = "CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, day DATE AS (DATE(ts)) VIRTUAL);"
	// The first statement does not use the zone, so the binlog does not name it.
	moveAcrossMidnight = "BEGIN; INSERT INTO t (id) VALUES (9); UPDATE t SET ts = '2024-03-05 01:00' WHERE id = 1; COMMIT;"
)

// requireIndexedDay requires that the target's index has row 1 under one day, which is the given one.
func (s scene) requireIndexedDay(day string) {
	query := "SELECT GROUP_CONCAT(day) FROM " + s.db + ".t FORCE INDEX (by_day) WHERE day > '2000-01-01' AND id = 1"
	assert.Equal(s, day, s.target.Text(query))
}

func testIndexedRowsInOtherZone(s scene, kind writer.Kind) {
	s.needs(!s.fromMariaDB(), "a binlog that names the zone of rows")
	s.createIndexOnLocalTime()
	r := s.start(using(kind))
	s.write("SET time_zone = '+03:00'; INSERT INTO t (id, ts) VALUES (1, '2024-03-01 01:00')")
	r.catchUp()
	s.write("SET time_zone = '-08:00'; INSERT INTO t (id, ts) VALUES (2, '2024-03-03 23:00')")
	r.fails(s.db+".t", `"-08:00"`, notDefaultZone)
	assert.EqualValues(s, 1, s.count("t"))
	s.requireIndexedDay("2024-03-01")
}

func testIndexBuiltInOtherZone(s scene) {
	changes := []string{"ALTER TABLE t ADD KEY (day)", "ALTER TABLE t ADD h INT AS (HOUR(ts)) VIRTUAL, ADD KEY (h), ALGORITHM=COPY"}
	if s.source.Info.IsMySQL(8, 0, 13) {
		changes = append(changes, "CREATE INDEX by_hour ON t ((HOUR(`ts`)))")
	}
	for _, change := range changes {
		s.both("DROP TABLE IF EXISTS t;" + localDayTable + "INSERT INTO t (id, ts) VALUES (1, '2024-03-01 01:00')")
		r := s.start()
		s.write("SET time_zone = '-08:00'; %s", change)
		r.fails(s.db+".t", notDefaultZone)
		r.stop()
	}
}

func testIndexBuiltInDefaultZone(s scene, kind writer.Kind) {
	s.both(localDayTable)
	r := s.start(using(kind))
	s.write(inHostZone + "INSERT INTO t (id, ts) VALUES (1, '2024-03-01 01:00'); ALTER TABLE t ADD KEY by_day (day)")
	r.catchUp()
	s.requireIndexedDay("2024-03-01")
	s.write(inHostZone + moveAcrossMidnight)
	r.catchUp()
	s.requireIndexedDay("2024-03-05")
}
