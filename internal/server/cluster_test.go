package server

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

// rowsOf takes an empty text for NULL.
func rowsOf(columns []string, values ...[]string) (rows []Row) {
	for _, texts := range values {
		row := Row{columns: columnIndex(columns)}
		for _, text := range texts {
			row.values = append(row.values, cell{text: text, isNull: text == ""})
		}
		rows = append(rows, row)
	}
	return rows
}

func TestAnAuroraReaderFindsItsOwnRowAndTheNewestWriter(t *testing.T) {
	columns := []string{"server_id", "is_writer", "lag_ms", "age_us"}
	writer := []string{"new", "1", "0", "1000"}
	a := parseAuroraReader("me", rowsOf(columns,
		[]string{"old", "1", "0", "900000000"}, []string{"other", "0", "900000", "5"}, []string{"me", "0", "250", "500000"}, writer))
	assert.Equal(t, &reading.Aurora{Instance: "me", Writer: "new", Lag: reading.Some[reading.Seconds](0.25), Age: 0.5}, a)

	for _, own := range [][]string{{"other", "0", "5", "5"}, {"me", "0", "", "5"}, {"me", "0", "5", ""}, {"me", "0", "-1", "5"}, {"me", "1", "0", "5"}} {
		a := parseAuroraReader("me", rowsOf(columns, writer, own))
		assert.False(t, a.Lag.Known, own)
		assert.False(t, a.IsWriter(), own)
		assert.NotEmpty(t, a.Failure, own)
	}
}

func TestAGaleraNodeWithoutAPositionIsNotServing(t *testing.T) {
	for committed, isServing := range map[string]bool{"7": true, "-1": false, "18446744073709551615": false, "": false} {
		g := parseGalera(rowsOf([]string{"Variable_name", "Value"},
			[]string{"wsrep_cluster_status", "Primary"}, []string{"wsrep_ready", "ON"}, []string{"wsrep_local_state", "99"},
			[]string{"wsrep_local_state_uuid", "e219bf89-06c5-11f2-9837-8aa6de073e11"}, []string{"wsrep_last_committed", committed}))
		assert.Equal(t, isServing, g.IsServing(), committed)
		assert.Equal(t, "initialized", g.State.String())
	}
}
