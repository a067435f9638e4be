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

func (a *arena) outgrow() { a.changes, a.transactions = nil, nil }

func (a *arena) bytes(b []byte) []byte {
	if len(b) > dataBlock/8 {
		a.outgrow()
		return bytes.Clone(b)
	}
	if len(b) > len(a.data) {
		a.outgrow()
		a.data = make([]byte, dataBlock)
	}
	return cut(&a.data, b)
}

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
	kept.Changes = cut(&a.changes, changes)
	return kept
}

// cut copies items to the front of a block, and takes that much off it.
func cut[T any](block *[]T, items []T) []T {
	n := copy(*block, items)
	kept := (*block)[:n:n]
	*block = (*block)[n:]
	return kept
}

// tables parses each distinct table map once. A server repeats them in every transaction.
type tables struct {
	byID     map[uint64]*Table // the maps of the open transaction
	byBytes  map[string]*Table
	keptSize int
}

// maxKeptTables bounds the bytes of table maps remembered; parsed, they take some ten times that.
const maxKeptTables = 4 << 20

func (ts *tables) forgetIDs() { clear(ts.byID) }

func (ts *tables) learn(body []byte, mariaDB bool) (err error) {
	c := cursor{rest: body}
	id := c.uint(6)
	t := ts.byBytes[string(c.rest)]
	if t == nil {
		if t, err = parseTable(c.rest, mariaDB); err != nil {
			return err
		}
		if ts.byBytes == nil || ts.keptSize > maxKeptTables {
			ts.byBytes, ts.keptSize = map[string]*Table{}, 0
		}
		ts.byBytes[string(c.rest)] = t
		ts.keptSize += len(body)
	}
	if ts.byID == nil {
		ts.byID = map[uint64]*Table{}
	}
	ts.byID[id] = t
	return nil
}
