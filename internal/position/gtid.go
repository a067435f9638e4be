// Package position describes points in a server's history: the GTID sets of MySQL and MariaDB, and binlog file offsets.
// It does no I/O. The monitor and the pipeline both build on it.
package position

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"strconv"
)

// Stream names one numbered sequence of transactions: a UUID and tag on MySQL, a domain on MariaDB.
type Stream struct {
	UUID    [16]byte
	Tag     string // The tag is in lower case, and is empty for an untagged GTID.
	Domain  uint32
	MariaDB bool
}

// Domain returns the stream of a MariaDB replication domain.
func Domain(id uint32) Stream { return Stream{Domain: id, MariaDB: true} }

func (s Stream) compare(o Stream) int {
	byUUID := bytes.Compare(s.UUID[:], o.UUID[:])
	if byUUID != 0 {
		return byUUID
	}
	return cmp.Or(cmp.Compare(s.Tag, o.Tag), cmp.Compare(s.Domain, o.Domain))
}

// Origin returns the server_uuid of the MySQL server that writes the stream.
func (s Stream) Origin() string { return string(s.appendUUID(nil)) }

func (s Stream) appendUUID(b []byte) []byte {
	start := 0
	for _, end := range [...]int{4, 6, 8, 10} {
		b = hex.AppendEncode(b, s.UUID[start:end])
		b = append(b, '-')
		start = end
	}
	return hex.AppendEncode(b, s.UUID[start:])
}

// GTID names one transaction. The zero value names none.
type GTID struct {
	Stream
	Seq    uint64
	Server uint32 // On MariaDB, this is the server_id of the server that wrote the transaction.
}

// IsZero reports whether g names no transaction.
func (g GTID) IsZero() bool { return g.Seq == 0 }

// String formats g as its server does.
func (g GTID) String() string {
	if g.IsZero() {
		return ""
	}
	return string(g.append(nil))
}

func (g GTID) append(b []byte) []byte {
	if g.MariaDB {
		b = strconv.AppendUint(b, uint64(g.Domain), 10)
		b = append(b, '-')
		b = strconv.AppendUint(b, uint64(g.Server), 10)
		b = append(b, '-')
	} else {
		b = g.appendUUID(b)
		b = append(b, ':')
		if g.Tag != "" {
			b = append(b, g.Tag...)
			b = append(b, ':')
		}
	}
	return strconv.AppendUint(b, g.Seq, 10)
}
