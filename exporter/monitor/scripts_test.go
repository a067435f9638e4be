package monitor_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/sim"
)

func TestScriptsOnRealServers(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("../../internal/sim/testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		script, err := sim.Parse(lab.ReadFile(t, path))
		require.NoError(t, err)
		for _, v := range mysqlVersionsFor(script) {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txt")+"/"+string(v), func(t *testing.T) {
				t.Parallel()
				play(t, script, v)
			})
		}
	}
}

// mysqlVersionsFor returns the versions to play a script's MySQL servers on.
func mysqlVersionsFor(script sim.Script) []lab.Version {
	declares := func(mariadb bool) bool {
		return slices.ContainsFunc(script, func(s sim.Step) bool { return s.Verb == sim.Declare && s.Has(sim.MariaDB) == mariadb })
	}
	usual, all := lab.MySQL84, []lab.Version{lab.MySQL57, lab.MySQL80, lab.MySQL84, lab.MySQL9}
	switch {
	case !declares(false):
		return []lab.Version{lab.MariaDB}
	case declares(true): // MariaDB cannot follow a later MySQL
		usual, all = lab.MySQL57, all[:2]
	case slices.ContainsFunc(script, func(s sim.Step) bool { return s.Verb == sim.SkipGTIDs }): // 5.7 cannot add to gtid_purged
		all = all[1:]
	}
	if lab.Full() {
		return all
	}
	return []lab.Version{usual}
}

var drawnOnRealServers = flag.Uint64("drawn", 2, "how many drawn histories to play on real servers")

// The model must agree with real servers on histories that nobody has chosen.
func TestTheModelOnDrawnHistories(t *testing.T) {
	t.Parallel()
	for seed := range *drawnOnRealServers {
		script := sim.Draw(seed + 1).ServerSteps()
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
			t.Parallel()
			play(t, script, mysqlVersionsFor(script)[0])
		})
	}
}
