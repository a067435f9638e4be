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

// tables parses each distinct table map once. A server repeats them before every statement.
type tables struct {
	byID     map[uint64]*mapped
	byBytes  map[string]*mapped
	last     *mapped // most rows follow the map of their table
	lastID   uint64
	keptSize int
}

type mapped struct {
	body  string // the table map after its id
	table *Table
}

// maxKeptTables bounds the bytes of table maps remembered; parsed, they take some ten times that.
const maxKeptTables = 4 << 20

// trim is called between transactions, when no id is in use.
func (ts *tables) trim() {
	if ts.byID == nil || ts.keptSize > maxKeptTables {
		*ts = tables{byID: map[uint64]*mapped{}, byBytes: map[string]*mapped{}}
	}
}

func (ts *tables) find(id uint64) *mapped {
	if id == ts.lastID {
		return ts.last
	}
	return ts.byID[id]
}

func (ts *tables) table(id uint64) *Table {
	if m := ts.find(id); m != nil {
		return m.table
	}
	return nil
}

func (ts *tables) learn(body []byte, mariaDB bool) error {
	c := cursor{rest: body}
	id := c.uint(6)
	m := ts.find(id)
	if m == nil || m.body != string(c.rest) {
		if m = ts.byBytes[string(c.rest)]; m == nil {
			t, err := parseTable(c.rest, mariaDB)
			if err != nil {
				return err
			}
			m = &mapped{string(c.rest), t}
			ts.byBytes[m.body] = m
		}
		ts.byID[id], ts.keptSize = m, ts.keptSize+len(body)
	}
	ts.last, ts.lastID = m, id
	return nil
}
