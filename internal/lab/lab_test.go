package lab

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTruthFollowsTheLinkAndNothingIsLeftBehind(t *testing.T) {
	for _, v := range Versions(MariaDB) {
		var servers []*Server
		t.Run(string(v), func(t *testing.T) {
			servers = StartAll(t, v, 2)
			source := servers[0]
			replica := servers[1]
			link := NewLink(t, source.Address)
			replica.FollowOn(source, Channel{Via: link})
			load := StartLoad(t, source)
			replica.CatchUp(source)

			for _, fault := range []func(){link.Silence, link.Cut, func() { link.Slow(LoadBytesPerSecond / 4) }} {
				fault()
				Wait(t, "lag to rise", func() bool { return load.Truth(replica) > 0.5 })
				link.Heal()
				Wait(t, "lag to end", func() bool { return load.Truth(replica) == 0 })
			}
			assert.Equal(t, 1, link.Connections())
			assert.Equal(t, "1\n1\n", source.Script("SELECT 1")[:4])
		})
		for _, s := range servers {
			assert.ErrorIs(t, syscall.Kill(s.PID(), 0), syscall.ESRCH)
			_, err := os.Stat(s.DataDir)
			require.ErrorIs(t, err, os.ErrNotExist)
		}
	}
}
