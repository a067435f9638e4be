package lag

import (
	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// A source's offset also moves when it starts a new binlog file. A replica that goes by offsets then seems to lack something.
// Only an excerpt can prove that this is no transaction.

// emptyStretch is a part of a source's binlog that holds no transaction.
type emptyStretch struct {
	binlog   binlogID
	from, to position.File
}

// emptyStretchOf returns what an answer proves to be empty. That is nothing if the query was by GTID.
func emptyStretchOf(request ExcerptRequest, answer reading.Excerpt) emptyStretch {
	if request.Have.Known || answer.Purged {
		return emptyStretch{}
	}
	to := answer.EmptyUpTo
	if len(answer.Commits) > 0 {
		first := answer.Commits[0]
		to = position.File{Name: first.End.Name, Offset: first.End.Offset - min(first.Size, first.End.Offset)}
		// Without a size, its start is not known. One that the replica has says nothing of what follows it.
		if first.Size == 0 || !request.Lacks(first) {
			return emptyStretch{}
		}
	}
	return emptyStretch{request.binlog, request.File, to}
}

// appliedOffset is the applier's offset, moved on over a part of the binlog that is known to be empty.
func (l *link) appliedOffset() position.File {
	at, empty := l.Applied.File, &l.dated.excerpts[applier].empty
	isWithin := !empty.to.IsZero() && at.Compare(empty.from) >= 0 && at.Compare(empty.to) < 0
	if isWithin && empty.binlog == l.binlogID(reading.ExcerptQuery{}) {
		return empty.to
	}
	return at
}

// mayLackOnlyRotation reports whether the first thing that l's offset lacks may be the start of a new file.
func (l *link) mayLackOnlyRotation() bool {
	s := l.shortfallFrom(l.Applied.File)
	return s.missing && !l.byGTID() && l.source.files.marks[s.mark].upTo.Name != l.Applied.File.Name
}
