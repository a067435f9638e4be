package position

import (
	"encoding/binary"
	"slices"
)

// Writer is the server on which a transaction was first committed, as its GTID names it.
type Writer [16]byte

// MySQLWriter returns the Writer that stands for the server with that server_uuid.
func MySQLWriter(uuid string) Writer {
	parsed, _ := parseUUID(uuid)
	return parsed
}

// MariaDBWriter returns the Writer that stands for the server with that server_id.
func MariaDBWriter(serverID uint32) Writer {
	var w Writer
	binary.BigEndian.PutUint32(w[:], serverID)
	return w
}

// ByWriter returns a MariaDB GTID with its writer as a part of its stream.
//
// Within a domain, the numbers can go back when a second server writes. Those of one writer only rise.
// So a set of such GTIDs grows as a binlog does, and can be compared as MySQL's sets are.
func (g GTID) ByWriter() GTID {
	g.UUID = MariaDBWriter(g.Server)
	return g
}

// ByWriter returns the set of these MariaDB GTIDs, and of all that each one's writer wrote before it in its domain.
func ByWriter(gtids ...GTID) Set {
	streams := make([]streamSet, 0, len(gtids))
	for _, g := range gtids {
		if !g.IsZero() {
			streams = append(streams, streamSet{g.ByWriter().Stream, intervals{{1, g.Seq}}, g.Server})
		}
	}
	return newSet(streams)
}

// WrittenBy returns the part of s that one server wrote. A MariaDB set must be one that ByWriter made.
func (s Set) WrittenBy(w Writer) Set {
	isOwn := func(r streamSet) bool { return r.stream.UUID == w }
	first := slices.IndexFunc(s.streams, isOwn)
	if first < 0 {
		return Set{}
	}
	end := first + 1
	for end < len(s.streams) && isOwn(s.streams[end]) {
		end++
	}
	return Set{s.streams[first:end:end]}
}

// Lasts returns the highest transaction of each stream. For a MariaDB position, those are the GTIDs in its text.
func (s Set) Lasts() []GTID {
	lasts := make([]GTID, len(s.streams))
	for i, r := range s.streams {
		lasts[i] = GTID{r.stream, r.intervals.last(), r.server}
	}
	return lasts
}
