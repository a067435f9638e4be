package checkpoint

import (
	"fmt"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/position"
)

// Fingerprint recognises the last transaction before a ResumePosition. A position cannot do that:
// after a reset or a restore, a source gives the same GTIDs and offsets to other transactions.
//
// Where the binlog holds no earlier transaction, it stands for the file instead, and Began is when that was created.
// The zero value is unknown.
type Fingerprint struct {
	// These are the same on every server that has the transaction.
	GTID           position.GTID
	ServerID       uint32
	Began          uint32
	OriginalMicros int64 // 0 before MySQL 8 and on MariaDB

	// These hold only in the binlog of the server LoggedBy.
	LoggedBy uint32
	Start    position.File
	Digest   uint64
}

// FingerprintOf returns the Fingerprint of a transaction.
func FingerprintOf(t *binlog.Transaction) Fingerprint {
	return Fingerprint{
		GTID: t.GTID, ServerID: t.ServerID, Began: t.Began, OriginalMicros: t.OriginalMicros,
		LoggedBy: t.LoggedBy, Start: t.Start, Digest: t.Digest,
	}
}

// IsZero reports whether f is unknown.
func (f Fingerprint) IsZero() bool { return f.Start.IsZero() }

// IsTransaction reports whether f stands for a transaction, and not for a file.
func (f Fingerprint) IsTransaction() bool { return f.Digest != 0 }

// Matches reports whether two fingerprints are of one transaction, which may have been read from two servers.
func (f Fingerprint) Matches(o Fingerprint) bool {
	switch {
	case f.GTID != o.GTID:
		return false
	case f.OriginalMicros != 0 && o.OriginalMicros != 0:
		return f.OriginalMicros == o.OriginalMicros
	case f.LoggedBy == o.LoggedBy:
		return f.Digest == o.Digest
	}
	// A replica writes events of its own, but keeps these.
	return f.ServerID == o.ServerID && f.Began == o.Began
}

// String names what f stands for.
func (f Fingerprint) String() string {
	if f.GTID.IsZero() {
		return f.Start.String()
	}
	return f.GTID.String()
}

// fingerprintText is how a Fingerprint is stored. It is short, because the target logs it twice at each commit.
const fingerprintText = "%q %d %d %d %d %q %d %x"

// MarshalText implements encoding.TextMarshaler. An unknown fingerprint is empty.
func (f Fingerprint) MarshalText() ([]byte, error) {
	if f.IsZero() {
		return nil, nil
	}
	return fmt.Appendf(nil, fingerprintText,
		f.GTID, f.ServerID, f.Began, f.OriginalMicros, f.LoggedBy, f.Start.Name, f.Start.Offset, f.Digest), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *Fingerprint) UnmarshalText(text []byte) error {
	*f = Fingerprint{}
	if len(text) == 0 {
		return nil
	}
	var gtid string
	_, err := fmt.Sscanf(string(text), fingerprintText,
		&gtid, &f.ServerID, &f.Began, &f.OriginalMicros, &f.LoggedBy, &f.Start.Name, &f.Start.Offset, &f.Digest)
	if err != nil {
		return err
	}
	set, err := position.ParseSet(gtid)
	for _, last := range set.Ranges() {
		f.GTID = last
	}
	return err
}
