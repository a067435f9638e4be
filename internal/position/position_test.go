package position

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var uuids = strings.NewReplacer("<a>", "aaaaaaaa-0000-1111-2222-333333333333", "<b>", "bbbbbbbb-0000-1111-2222-333333333333")

func set(t *testing.T, text string) Set {
	t.Helper()
	s, err := ParseSet(uuids.Replace(text))
	require.NoError(t, err)
	return s
}

func TestParseSetNormalises(t *testing.T) {
	for in, want := range map[string]string{
		"":                                      "",
		"<b>:1-5,\n<a>:7":                       "<a>:7,<b>:1-5",
		"<a>:4-9:1-3 ,, <a>:11":                 "<a>:1-9:11",
		"<a>:Nightly:1-2,<a>:1:x_1:3":           "<a>:1:nightly:1-2:x_1:3",
		"2-7-30,0-1-100":                        "0-1-100,2-7-30",
		"0-1-100,0-2-90":                        "0-1-100",
		"0-1-18446744073709551615":              "0-1-18446744073709551615",
		strings.ToUpper(uuids.Replace("<a>:1")): "<a>:1",
	} {
		assert.Equal(t, uuids.Replace(want), set(t, in).String(), in)
	}
}

func TestParseSetNamesTheFault(t *testing.T) {
	for in, want := range map[string]string{
		"<a>":         "want UUID:RANGE",
		"<a>:":        "not a range",
		"<a>:0":       "not a range",
		"<a>:5-1":     "not a range",
		"<a>:tag":     "has no range",
		"<a>:x:y:1":   "not a range",
		"db1:1-5":     "UUID",
		"0-1":         "DOMAIN-SERVER-NUMBER",
		"<a>:1,0-1-1": "mixes",
	} {
		_, err := ParseSet(uuids.Replace(in))
		assert.ErrorContains(t, err, want, in)
	}
}

func TestAGTIDIsSpelledAsItsServerDoes(t *testing.T) {
	for _, in := range []string{"<a>:5", "<a>:tag:5", "3-2-9"} {
		var spelled string
		for _, last := range set(t, in).Ranges() {
			spelled = last.String()
		}
		assert.Equal(t, uuids.Replace(in), spelled)
	}
}

func TestMissingTransactionsAreCounted(t *testing.T) {
	source := set(t, "<a>:1-100:batch:1-10,<b>:1-5:8-9")
	replica := set(t, "<a>:1-40:42-98:batch:1-7,<b>:1-9")
	assert.Equal(t, uuids.Replace("<a>:41:99-100:batch:8-10"), source.Minus(replica).String())
	assert.EqualValues(t, 6, source.Minus(replica).Count())
	assert.EqualValues(t, 13, set(t, "0-2-100,1-1-3").Minus(set(t, "0-1-90")).Count())
}

func TestMariaDBBuilderCoversSkippedNumbers(t *testing.T) {
	b := NewBuilder(set(t, "0-1-5"))
	b.Add(GTID{Domain(0), 9, 2})
	assert.True(t, b.Has(GTID{Domain(0), 7, 1}))
	assert.Equal(t, "0-2-9", b.Set().String())
}

func TestFilesCompareByNumber(t *testing.T) {
	assert.Negative(t, File{"binlog.999999", 500}.Compare(File{"binlog.1000000", 4}))
	assert.Positive(t, File{"a.b.000002", 1 << 33}.Compare(File{"a.b.000002", 5}))
	assert.Zero(t, File{Name: "relay"}.Index())
}

type naive map[GTID]bool

func drawSet(t *rapid.T, label string) (Set, naive) {
	streams := []Stream{{UUID: [16]byte{1}}, {UUID: [16]byte{1}, Tag: "t"}, {UUID: [16]byte{2}}}
	b := NewBuilder(Set{})
	model := naive{}
	for _, n := range rapid.SliceOf(rapid.IntRange(0, 44)).Draw(t, label) {
		g := GTID{Stream: streams[n%3], Seq: uint64(n/3 + 1)}
		b.Add(g)
		model[g] = true
	}
	return b.Set(), model
}

func members(s Set) naive {
	out := naive{}
	for g, last := range s.Ranges() {
		for ; g.Seq <= last.Seq; g.Seq++ {
			out[g] = true
		}
	}
	return out
}

func TestSetsAgreeWithMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, am := drawSet(t, "a")
		b, bm := drawSet(t, "b")
		union := maps.Clone(am)
		minus := maps.Clone(am)
		both := maps.Clone(am)
		maps.Copy(union, bm)
		maps.DeleteFunc(minus, func(g GTID, _ bool) bool { return bm[g] })
		maps.DeleteFunc(both, func(g GTID, _ bool) bool { return !bm[g] })

		require.Equal(t, union, members(a.Union(b)))
		require.Equal(t, minus, members(a.Minus(b)))
		require.Equal(t, both, members(a.Intersect(b)))
		require.Equal(t, len(minus) == 0, b.Contains(a))
		require.Equal(t, maps.Equal(am, bm), a.Equal(b))
		require.EqualValues(t, len(am), a.Count())
		require.Equal(t, am, members(a), "operands must not change")
	})
}

func FuzzParseSet(f *testing.F) {
	for _, seed := range []string{"<a>:1-5:t:7,<b>:3", "0-1-5,1-2-3", "<a>:9223372036854775807"} {
		f.Add(uuids.Replace(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseSet(text)
		if err != nil {
			return
		}
		again, err := ParseSet(s.String())
		require.NoError(t, err)
		require.True(t, s.Equal(again))
	})
}
