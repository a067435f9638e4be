package inspect

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/binlog"
)

// The files in testdata are from real servers. Those without checksums let a fuzzer's changes reach the parser.
func fixture(t testing.TB, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return content
}

func readBytes(content []byte, each func(*binlog.Transaction)) error {
	open := func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
	return binlog.Files{Names: []string{"f"}, Open: open, OnPartial: func(string) {}}.Read(each)
}

// readPaths returns the files that begin inside a transaction.
func readPaths(paths []string, each func(*binlog.Transaction)) (partial []string, err error) {
	open := func(path string) (io.ReadCloser, error) { return os.Open(path) }
	err = binlog.Files{Names: paths, Open: open, OnPartial: func(path string) { partial = append(partial, path) }}.Read(each)
	return partial, err
}

func inspectBytes(content []byte) (Report, error) {
	in := New(nil)
	groups := Groups{Emit: func(Group) {}}
	err := readBytes(content, func(t *binlog.Transaction) { in.Add(t); groups.Add(t) })
	groups.Flush()
	return in.Report(), err
}

// eventStarts follows the sizes in the events' headers.
func eventStarts(content []byte) (starts []int) {
	for at := len(binlog.Magic); at < len(content); at += int(binary.LittleEndian.Uint32(content[at+9:])) {
		starts = append(starts, at)
	}
	return starts
}

func TestDamageIsNamedWithItsOffset(t *testing.T) {
	whole := fixture(t, "mysql-checksums.binlog")
	starts := eventStarts(whole)
	for i, start := range starts[:len(starts)-1] {
		where := fmt.Sprintf("f, offset %d: ", start)
		for _, end := range []int{start + 1, start + 19, starts[i+1] - 1} {
			_, err := inspectBytes(whole[:end])
			require.ErrorContains(t, err, where)
			require.ErrorContains(t, err, "truncated")
		}
		flipped := bytes.Clone(whole)
		flipped[start+25] ^= 0x10
		_, err := inspectBytes(flipped)
		require.ErrorContains(t, err, where+"corrupt")
	}
}

func TestForeignFiles(t *testing.T) {
	for content, says := range map[string]string{
		"":                        "f, offset 0: not a binlog file: it is empty",
		"\xef\xbb\xbfSELECT 1;\n": "f, offset 0: not a binlog file",
		"\xfdbin\x01":             "f, offset 0: the file is encrypted",
		binlog.Magic + "and then some text, which is long enough to be an event": "f, offset 4: ",
		string(fixture(t, "mariadb-encrypted.binlog")):                           "the file is encrypted",
	} {
		_, err := inspectBytes([]byte(content))
		assert.ErrorContains(t, err, says)
	}
}

func FuzzReadFile(f *testing.F) {
	for _, name := range []string{"mysql.binlog", "mariadb.binlog"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		report, err := inspectBytes(content)
		if err != nil {
			require.Regexp(t, `^f, offset \d+: `, err.Error())
		}
		require.LessOrEqual(t, report.HottestShare, 1.0)
		_, err = json.Marshal(report)
		require.NoError(t, err)
	})
}
