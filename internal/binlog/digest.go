package binlog

import (
	"hash/crc32"
)

// digestedEvents is how many of a transaction's events its Digest covers.
// A large transaction can then be recognised without reading all of it.
const digestedEvents = 16

// digest adds an event, with its checksum, to the Digest of the transaction that it belongs to.
// Checkpoints store the result, so the formula must never change.
func (r *Reader) digest(e event) {
	const fnvPrime = 1099511628211
	ended := r.done && r.current.Outcome != Idle
	belongsToOne := r.open || ended
	if !belongsToOne || r.digested == digestedEvents {
		return
	}
	switch e.kind() {
	case mariaDBAnnotateRowsEvent, heartbeatEvent, heartbeatEventV2:
		return // A server does not send these to every reader.
	}
	checksum := le.Uint32(e[len(e)-checksumSize:])
	if !r.format.checksums {
		checksum = crc32.ChecksumIEEE(e)
	}
	r.current.Digest = (r.current.Digest ^ uint64(checksum)) * fnvPrime
	r.digested++
}
