package binlog

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// log builds a binlog file that no server would write on request.
type log struct {
	Encoder
	data []byte
	at   uint32 // the offset that the last header gave
}

func newLog() *log {
	l := &log{}
	l.data = l.Format([]byte(Magic))
	return l
}

func (l *log) add(kind eventType, body []byte) *log {
	start := len(l.data)
	l.data = Seal(append(l.header(l.data, kind), body...), start)
	l.at += uint32(len(l.data) - start)
	le.PutUint32(l.data[start+13:], l.at)
	return l
}

func (l *log) begin(number, lastCommitted, sequence uint64) *log {
	body := le.AppendUint64(append([]byte{0}, bytes.Repeat([]byte{1}, 16)...), number)
	l.add(gtidEvent, le.AppendUint64(le.AppendUint64(append(body, 2), lastCommitted), sequence))
	l.data = l.Query(l.data, "BEGIN")
	return l
}

func (l *log) insert() *log {
	l.data = l.Change(l.data, &Change{Table: IntegerTable("d", "t", 1), Data: []byte{0, 1, 0, 0, 0}})
	return l
}

func (l *log) commit() *log { return l.add(xidEvent, make([]byte, 8)) }

func readLog(data []byte, use func(*Transaction)) error {
	file, err := NewFile(bytes.NewReader(data))
	if err != nil {
		return err
	}
	r := NewReader(file, "binlog.000001")
	defer r.Close()
	for {
		t, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if t.Outcome != Idle {
			use(t)
		}
	}
}

func TestOffsetsPassFourGiB(t *testing.T) {
	l := newLog()
	l.at = 1<<32 - 70
	var got *Transaction
	require.NoError(t, readLog(l.begin(1, 0, 1).insert().commit().data, func(t *Transaction) { got = t }))
	assert.Equal(t, []uint64{1<<32 - 70, 1<<32 + uint64(l.at)}, []uint64{got.Start.Offset, got.End.Offset})
}

func TestSlack(t *testing.T) {
	l := newLog()
	clocks := [][2]uint64{{0, 1}, {0, 2}, {1, 3}, {3, 4}, {0, 0}, {0, 0}, {2, 7}, {2, 8}, {2, 10}}
	for i, c := range clocks {
		l.begin(uint64(i+1), c[0], c[1]).commit()
	}
	l.data = l.Format(l.data) // a new file, whose numbers happen to follow on
	l.begin(20, 0, 11).commit()
	var slack []int64
	require.NoError(t, readLog(l.data, func(t *Transaction) { slack = append(slack, t.Slack) }))
	assert.Equal(t, []int64{0, 1, 1, 0, 0, 0, 0, 1, 0, 0}, slack)

	var c logicalClock
	assert.Equal(t, []int64{0, 1, 2, 0, 0, 0}, []int64{c.mariaDBSlack(0, 7), c.mariaDBSlack(0, 7), c.mariaDBSlack(0, 7), c.mariaDBSlack(1, 7), c.mariaDBSlack(1, 0), c.mariaDBSlack(1, 0)})
}

func TestUnknownEventsAreReported(t *testing.T) {
	l := newLog().begin(1, 0, 1).add(200, nil).commit().add(incidentEvent, []byte{1, 0, 0})
	var said []string
	require.NoError(t, readLog(l.data, func(tx *Transaction) {
		require.Equal(t, Unsupported, tx.Changes[0].Op)
		said = append(said, tx.Changes[0].Statement.Text)
	}))
	require.Len(t, said, 2)
	assert.Contains(t, said[0], "type 200")
	assert.Contains(t, said[1], "incident")
}

func TestBadFiles(t *testing.T) {
	for want, data := range map[string][]byte{
		"empty": nil, "magic": []byte("SELECT 1"), "encrypted": []byte(encryptedMagic),
		"start of a transaction": newLog().insert().data, "previous one": newLog().begin(1, 0, 1).begin(2, 0, 2).data,
		"claims to be": append(newLog().data, bytes.Repeat([]byte{0xff}, 30)...),
	} {
		assert.ErrorContains(t, readLog(data, func(*Transaction) {}), want)
	}
}

func TestReadingAllocatesNextToNothing(t *testing.T) {
	const transactions = 10_000
	l := newLog()
	for i := range uint64(transactions) {
		l.begin(i+1, i, i+1).insert().commit()
	}
	assert.Less(t, testing.AllocsPerRun(2, func() { require.NoError(t, readLog(l.data, func(*Transaction) {})) })/transactions, 0.05)
}

func FuzzReader(f *testing.F) {
	f.Add(newLog().begin(1, 0, 1).insert().commit().data)
	f.Add(newLog().begin(1, 0, 1).add(transactionPayloadEvent, []byte{2, 1, 0, 0}).add(taggedGTIDEvent, []byte{2}).data)
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = readLog(data, func(tx *Transaction) {
			for _, c := range tx.Changes {
				size := 0
				for row := range c.Rows() {
					size += len(row.Before) + len(row.After)
					if c.Op != Insert {
						c.Table.Split(make([]Field, len(c.Table.Columns)), row.Before, c.Before)
					}
				}
				assert.Len(t, c.Data, size)
			}
		})
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte("\x00\x01\x00\x0e\x00\x0b\x00\x01\x00\x0c\x0c\x00a\x01b"))
	f.Add([]byte("\x0f\xf6\x04\x03\x01\x81\x05"))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := ParseJSON(data)
		if err == nil {
			assert.NotEmpty(t, v.AppendText(nil))
		}
		_, _ = ParseJSONDiffs(data)
	})
}
