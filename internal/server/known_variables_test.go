package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
)

func TestKnownVariablesAreSpelledAsShowSpellsThem(t *testing.T) {
	for _, version := range lab.Versions(lab.MySQL84, lab.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			s := lab.Start(t, version)
			names := []string{"log_bin", "log_slave_updates", "read_only", "binlog_format", "lower_case_table_names", "version"}
			shown, err := server.Variables(t.Context(), s.DB, names...)
			require.NoError(t, err)
			require.Len(t, shown, len(names))
			for _, asked := range [][]string{names, append(names, "no_such_variable")} {
				known, err := server.KnownVariables(t.Context(), s.DB, asked...)
				require.NoError(t, err)
				assert.Equal(t, shown, known)
			}
		})
	}
}
