package discovery

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/truelag/truelag/internal/server"
)

// These tests only compare text. They look nothing up, and connect to nothing.

func allowing(t require.TestingT, rules ...string) Options {
	o := Options{Replication: true}
	for _, text := range rules {
		rule, err := ParseRule(text)
		require.NoError(t, err, text)
		o.Allow = append(o.Allow, rule)
	}
	return o
}

func TestAllow(t *testing.T) {
	for rule, c := range map[string]struct{ permitted, refused string }{
		"10.0.0.0/8":      {"10.1.2.3:3306 [::ffff:10.1.2.3]:1", "11.0.0.1:3306 10.0.0.1.example:3306 10.1.2.3:0 10.1.2.3 010.1.2.3:1 167772161:1"},
		"10.1.2.3/8:3306": {"10.9.9.9:3306", "10.9.9.9:22"},
		"192.0.2.7":       {"192.0.2.7:1", "192.0.2.70:1"},
		"fd00::/8":        {"[fd00::1]:3306 FD00::1:3306", "[fe80::1]:3306 [fd00::1%eth0]:3306"},
		"[fd00::/8]:3306": {"[fd00::1]:3306", "[fd00::1]:3307"},
		"*.DB.internal.": {
			"a.db.internal:1 A.B.DB.INTERNAL.:1",
			"db.internal:1 adb.internal:1 a.db.internal.example:1 unix:///a.db.internal:1 a@b.db.internal:1 .db.internal:1",
		},
		"db*":           {"db:1 db12:1", "db.example:1 mydb:1"},
		"db-*.shop:123": {"db-1.shop:123", "db-1.shop:124 db-1.x.shop:123"},
		"1*a":           {"1a:1", "1.2.3.4:1"},
	} {
		o := allowing(t, rule)
		for _, address := range strings.Fields(c.permitted) {
			assert.True(t, o.permits(address), "%s should permit %s", rule, address)
		}
		for _, address := range strings.Fields(c.refused) {
			assert.False(t, o.permits(address), "%s should refuse %s", rule, address)
		}
	}
	assert.False(t, allowing(t).permits("192.0.2.1:3306"), "a walk without allow goes nowhere")
}

func TestARuleThatIsWrongOrTooWideIsRefused(t *testing.T) {
	for rule, want := range map[string]string{
		"*": "any host", "*.*": "any host", "*:3306": "any host", "10.0.*": "as a network", "10.0.0": "as a network",
		"10.0.0.0/33": "not a network", "": "not a network", "db[12]": "not a network", "a b": "not a network", "db:0": "port", "db:x": "port",
	} {
		_, err := ParseRule(rule)
		assert.ErrorContains(t, err, want, rule)
	}
}

func TestANetworkPermitsExactlyItsAddresses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		asIP := func(n uint32) netip.Addr {
			return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
		}
		base := rapid.Uint32().Draw(t, "base")
		bits := rapid.IntRange(0, 32).Draw(t, "bits")
		other := base ^ rapid.Uint32().Draw(t, "difference")
		o := allowing(t, netip.PrefixFrom(asIP(base), bits).String())
		assert.Equal(t, uint64(base^other)>>(32-bits) == 0, o.permits(asIP(other).String()+":3306"))
	})
}

func FuzzOnlyANameInTheDomainIsPermitted(f *testing.F) {
	f.Add("*.db.internal", "a.db.internal:3306")
	f.Add("[::1]:1", "[[a.db.internal]]:1")
	f.Fuzz(func(t *testing.T, rule, address string) {
		if parsed, err := ParseRule(rule); err == nil {
			Options{Allow: Allow{parsed}}.permits(address)
		}
		spelled := canonical(address)
		assert.Equal(t, spelled, canonical(spelled))
		if allowing(t, "*.db.internal").permits(address) {
			assert.Regexp(t, `^[a-z0-9_.-]+\.db\.internal:\d+$`, spelled)
		}
	})
}

func TestACommandLogsInOnlyWhereAllowPermits(t *testing.T) {
	o := allowing(t, "127.0.0.1:3306")
	o.Login.User = "truelag"
	login, err := o.LoginAt(t.Context(), "127.0.0.1:3306")
	require.NoError(t, err)
	assert.Equal(t, server.Options{Name: "127.0.0.1:3306", Address: "127.0.0.1:3306", User: "truelag"}, login)
	_, err = o.LoginAt(t.Context(), "127.0.0.1:3307")
	assert.ErrorContains(t, err, "outside allow")
}
