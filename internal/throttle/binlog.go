package throttle

import (
	"slices"
	"sort"
	"time"

	"github.com/truelag/truelag/internal/position"
)

// burstSpan is the time over which the speed of a burst of writes is measured.
const burstSpan = 100 * time.Millisecond

// binlog is the recent growth of one source's binlog. It counts bytes from the start of the first file that it has seen.
type binlog struct {
	ends  series       // This has each reading that showed growth.
	files []binlogFile // These are the files that ends covers, oldest first.
	gtids position.Set // This is from the latest reading.

	readAt   time.Time
	peakRate float64 // This is the highest rate in ends.
}

// binlogFile is one file's place in the count. What was written between its last reading and its rotation is not counted.
type binlogFile struct {
	last  position.File // This is its end, as last read.
	start float64
}

func (f binlogFile) end() float64 { return f.start + float64(f.last.Offset) }

// observe takes a reading of the binlog's end, and remembers it for span.
func (b *binlog) observe(end position.Position, now time.Time, span time.Duration) {
	newest := b.fileOf(end.File)
	newest.last = end.File
	p := point{at: now, bytes: newest.end(), transactions: float64(end.GTIDs.Count())}
	if len(b.ends) == 0 || p.bytes > b.ends.last().bytes {
		p.perSecond = b.rateUpTo(p)
		b.ends.add(p, span)
	}
	b.gtids = end.GTIDs
	b.readAt = now
	b.files = slices.DeleteFunc(b.files, func(f binlogFile) bool { return f.end() < b.ends[0].bytes })
	b.peakRate = 0
	for _, p := range b.ends {
		if now.Sub(p.at) <= span {
			b.peakRate = max(b.peakRate, p.perSecond)
		}
	}
}

// rateUpTo returns the speed of the writes just before a new reading.
func (b *binlog) rateUpTo(p point) float64 {
	if len(b.ends) == 0 {
		return 0
	}
	// The series has no points for a quiet time, so its last point may be much older than the burst.
	from := b.ends[b.ends.indexAt(p.at.Add(-burstSpan))]
	return (p.bytes - from.bytes) / max(burstSpan, p.at.Sub(b.readAt)).Seconds()
}

// fileOf returns the newest file, after adding one if the binlog has been rotated.
func (b *binlog) fileOf(end position.File) *binlogFile {
	switch {
	case len(b.files) == 0:
		b.files = []binlogFile{{}}
	case end.Name != b.newest().last.Name:
		b.files = append(b.files, binlogFile{start: b.newest().end()})
	}
	return b.newest()
}

func (b *binlog) newest() *binlogFile { return &b.files[len(b.files)-1] }

// continuesAt is false if the binlog has been reset, or another server has taken the source's address.
func (b *binlog) continuesAt(end position.Position) bool {
	return end.File.Compare(b.newest().last) >= 0 && end.GTIDs.Contains(b.gtids)
}

// bytesAtOffset places a replica's offset in the count. It is false for a file that has not been seen.
func (b *binlog) bytesAtOffset(at position.File) (float64, bool) {
	for i, f := range b.files {
		if f.last.Name != at.Name {
			continue
		}
		// A replica can be ahead of the last reading of a file. Only in the newest file is there room for that in the count.
		if i < len(b.files)-1 {
			at.Offset = min(at.Offset, f.last.Offset)
		}
		return f.start + float64(at.Offset), true
	}
	return 0, false
}

// bytesAtGTIDs places a replica's GTIDs in the count, and takes the transactions between two readings to be of one size.
// It is 0 if the replica lacks transactions from before the first reading.
func (b *binlog) bytesAtGTIDs(applied position.Set) float64 {
	has := float64(b.gtids.Intersect(applied).Count())
	next := sort.Search(len(b.ends), func(i int) bool { return b.ends[i].transactions > has })
	switch next {
	case 0:
		return 0
	case len(b.ends):
		return b.ends.last().bytes
	}
	before, after := b.ends[next-1], b.ends[next]
	share := (has - before.transactions) / (after.transactions - before.transactions)
	return before.bytes + share*(after.bytes-before.bytes)
}

// firstBeyond returns the first reading that showed more than this many bytes.
func (b *binlog) firstBeyond(bytes float64) (point, bool) {
	i := sort.Search(len(b.ends), func(i int) bool { return b.ends[i].bytes > bytes })
	if i == len(b.ends) {
		return point{}, false
	}
	return b.ends[i], true
}
