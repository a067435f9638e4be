package replicator_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/replicator/internal/writer"
)

// testSafeModeAtRandom gives the target a part of each history beforehand. Few keys make rows collide, come back and cascade.
func testSafeModeAtRandom(s scene, kind writer.Kind) {
	histories := 6
	if lab.Full() {
		histories = 150
	}
	s.both(`CREATE TABLE p (id INT PRIMARY KEY, ref INT UNIQUE, n INT DEFAULT 5);
		CREATE TABLE plain (id INT PRIMARY KEY, ref INT, n INT DEFAULT 5);
		CREATE TABLE c (id INT PRIMARY KEY, ref INT, n INT DEFAULT 5, FOREIGN KEY (ref) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE nulled (id INT PRIMARY KEY, ref INT, n INT DEFAULT 5, FOREIGN KEY (ref) REFERENCES p (ref) ON DELETE SET NULL);
		CREATE TABLE held (id INT PRIMARY KEY, ref INT UNIQUE, n INT DEFAULT 5, FOREIGN KEY (ref) REFERENCES c (id))`)
	tables := []string{"p", "p", "c", "c", "nulled", "held", "plain"}
	source := s.source.Session()
	target := s.target.Session()
	converged := 0
	for seed := range histories {
		random := rand.New(rand.NewPCG(uint64(seed), uint64(len(kind))))
		setup := "USE " + s.db + "; SET foreign_key_checks = 0, binlog_row_image = FULL;"
		for _, table := range tables {
			setup += "DELETE FROM " + table + ";"
		}
		setup += "SET foreign_key_checks = 1; INSERT INTO p VALUES (1, 1, 0), (2, 2, 0); INSERT INTO c VALUES (1, 1, 0), (2, 2, 0); INSERT INTO plain VALUES (1, 1, 0)"
		source.Exec(setup)
		target.Exec(setup)
		options := s.options()
		options.Writer = kind
		options.SafeMode = true
		if seed%3 == 2 {
			source.Exec(minimalImages + "DO 0")
		}
		var history []string
		for overlap := 5 + random.IntN(25); len(history) < 30; {
			statement := drawChange(random, tables)
			// A statement that a constraint refuses is no part of the history.
			if source.Try(statement) != nil {
				continue
			}
			history = append(history, statement)
			if len(history) <= overlap {
				target.Exec(statement)
			}
		}
		r := s.run(s.T, options)
		_, err := r.CatchUp(patiently(s.T))
		r.stop()
		if err != nil {
			require.ErrorContains(s, err, "turn safe_mode off", "seed %d", seed)
			continue
		}
		converged++
		require.Equal(s, contents(s, s.source, s.db, false), contents(s, s.target, s.db, false), "seed %d:\n%s", seed, strings.Join(history, ";\n"))
	}
	require.GreaterOrEqual(s, converged, histories/3)
	s.Logf("%d of %d converged", converged, histories)
}

func drawChange(random *rand.Rand, tables []string) string {
	table := tables[random.IntN(len(tables))]
	id := 1 + random.IntN(3)
	value := 1 + random.IntN(3)
	n := random.IntN(40)
	switch {
	case n < 14:
		return fmt.Sprintf("INSERT INTO %s (id, ref) VALUES (%d, %d)", table, id, value)
	case n < 16:
		return fmt.Sprintf("REPLACE INTO %s (id, ref) VALUES (%d, %d)", table, id, value)
	case n < 24:
		return fmt.Sprintf("UPDATE %s SET ref = %d WHERE id = %d", table, value, id)
	case n < 30:
		return fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE id <= %d", table, id)
	case n < 32:
		return fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", table, value, id)
	}
	return fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id)
}
