package server_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestNonsenseFromAServerIsAnErrorAndLeaksNothing(t *testing.T) {
	s := lab.Start(t, lab.MariaDB)
	link := lab.NewLink(t, s.Address)
	o := s.Options()
	o.Address = link.Address
	conn := server.NewConn(o)
	defer conn.Close()
	failures := 0
	for i := range 80 {
		link.Heal()
		if i%4 > 0 { // otherwise it is the handshake that is garbled
			require.NoError(t, conn.Connect(context.Background()))
		}
		link.Garble()
		// A garbled length can leave it waiting for bytes that never come.
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
		if _, err := conn.Status(ctx); err != nil {
			failures++
		}
		cancel()
		conn.Close()
	}
	assert.Greater(t, failures, 40)
	lab.Wait(t, "its connections to close", func() bool { return link.Connections() == 0 })
}

func TestAReplyOnWhichTheDriverPanicsIsAnError(t *testing.T) {
	s := lab.Start(t, lab.MariaDB)
	link := lab.NewLink(t, s.Address)
	o := s.Options()
	o.Address = link.Address
	conn := server.NewConn(o)
	defer conn.Close()
	// The driver takes this length of a string for a negative number.
	const hugeLength = "\xfe\xf0\xff\xff\xff\xff\xff\xff\xff"
	link.Overwrite("\x08xxxxxxxx", hugeLength)
	ask := func(c *sql.Conn) error {
		_, err := server.Query(context.Background(), c, "SELECT 1 AS xxxxxxxx")
		return err
	}
	require.ErrorContains(t, conn.Do(t.Context(), server.ReadSettings, ask), "its reply cannot be decoded")
	lab.Wait(t, "its connection to close", func() bool { return link.Connections() == 0 })
	link.Heal()
	require.NoError(t, conn.Do(t.Context(), server.ReadSettings, ask))
}

func TestASampleThatShowsAWriteKnowsThatTheReplicaIsWritable(t *testing.T) {
	servers := lab.StartAll(t, lab.MySQL84, 2)
	replica := servers[1]
	replica.Follow(servers[0])
	replica.CatchUp(servers[0])
	conn := server.NewConn(replica.Options())
	defer conn.Close()
	for i := range 5 {
		replica.Exec("SET GLOBAL read_only = ON")
		before, err := conn.Status(t.Context())
		require.NoError(t, err)
		require.True(t, before.ReadOnly)
		replica.Exec(fmt.Sprint("SET GLOBAL read_only = OFF; CREATE DATABASE d", i))
		after, err := conn.Sample(t.Context())
		require.NoError(t, err)
		assert.False(t, after.ReadOnly)
	}
}

func TestAStraySpaceInAPasswordIsNamed(t *testing.T) {
	o := lab.Start(t, lab.MariaDB).MonitorAccount()
	o.Password += " "
	assert.ErrorContains(t, server.NewConn(o).Connect(t.Context()), "it starts or ends with a space")
}

func TestAServersDefaultsDoNotReachTheSession(t *testing.T) {
	s := lab.Start(t, lab.MariaDB)
	conn := server.NewConn(s.TableAccount())
	s.Exec("SET GLOBAL init_connect = 'SET NAMES latin1', GLOBAL sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL', GLOBAL max_join_size = 1")
	defer conn.Close()
	require.NoError(t, conn.Do(t.Context(), server.ReadSettings, func(c *sql.Conn) error {
		var characters int
		var empty string
		err := c.QueryRowContext(t.Context(), "SELECT CHAR_LENGTH('é'), '' FROM information_schema.plugins LIMIT 1").Scan(&characters, &empty)
		assert.Equal(t, 1, characters)
		return err
	}))
}
