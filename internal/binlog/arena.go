package binlog

import "bytes"

// arena cuts transactions from shared blocks, so that a small one costs no allocation of its own.
//
// One live transaction keeps its block alive, and with it all that its neighbours point to.
// So the blocks of structs are given up whenever the block of bytes is.
type arena struct {
	data         []byte
	changes      []Change
	transactions []Transaction
}

const (
	dataBlock   = 256 << 10
	structBlock = 64
)

// dropStructBlocks makes the next transaction start new blocks of structs.
func (a *arena) dropStructBlocks() {
	a.changes = nil
	a.transactions = nil
}

// bytes returns a copy of b. A large one gets an allocation of its own.
func (a *arena) bytes(b []byte) []byte {
	if len(b) > dataBlock/8 {
		a.dropStructBlocks()
		return bytes.Clone(b)
	}
	if len(b) > len(a.data) {
		a.dropStructBlocks()
		a.data = make([]byte, dataBlock)
	}
	return copyToBlock(&a.data, b)
}

// transaction returns a copy of t that holds a copy of changes.
func (a *arena) transaction(t *Transaction, changes []Change) *Transaction {
	if len(changes) > len(a.changes) {
		a.changes = make([]Change, max(len(changes), structBlock))
	}
	if len(a.transactions) == 0 {
		a.transactions = make([]Transaction, structBlock)
	}
	kept := &a.transactions[0]
	a.transactions = a.transactions[1:]
	*kept = *t
	kept.Changes = copyToBlock(&a.changes, changes)
	return kept
}

// copyToBlock copies items to the front of a block, and takes that much off it.
func copyToBlock[T any](block *[]T, items []T) []T {
	n := copy(*block, items)
	kept := (*block)[:n:n]
	*block = (*block)[n:]
	return kept
}
