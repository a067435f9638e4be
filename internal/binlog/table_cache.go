package binlog

// tableCache parses each distinct table map once. A server repeats them before every statement.
type tableCache struct {
	byID        map[uint64]*cachedTable
	byBytes     map[string]*cachedTable
	last        *cachedTable // Most rows events directly follow the map of their table, so this saves a lookup.
	lastID      uint64
	cachedBytes int
}

type cachedTable struct {
	body  string // These are the bytes of the table map after its id.
	table *Table
}

// maxCachedTableBytes bounds the bytes of table maps that are cached. Once parsed, they take about ten times that.
const maxCachedTableBytes = 4 << 20

// trim empties the cache if it is too large. It must be called between transactions, when no id is in use.
func (tc *tableCache) trim() {
	if tc.byID == nil || tc.cachedBytes > maxCachedTableBytes {
		*tc = tableCache{byID: map[uint64]*cachedTable{}, byBytes: map[string]*cachedTable{}}
	}
}

func (tc *tableCache) find(id uint64) *cachedTable {
	if id == tc.lastID {
		return tc.last
	}
	return tc.byID[id]
}

func (tc *tableCache) table(id uint64) *Table {
	m := tc.find(id)
	if m != nil {
		return m.table
	}
	return nil
}

// add reads a table map, and makes its id stand for its table.
func (tc *tableCache) add(body []byte, mariaDB bool) error {
	c := cursor{rest: body}
	id := c.uint(tableIDSize)
	m := tc.find(id)
	if m == nil || m.body != string(c.rest) {
		m = tc.byBytes[string(c.rest)]
		if m == nil {
			t, err := parseTable(c.rest, mariaDB)
			if err != nil {
				return err
			}
			m = &cachedTable{string(c.rest), t}
			tc.byBytes[m.body] = m
		}
		tc.byID[id] = m
		tc.cachedBytes += len(body)
	}
	tc.last = m
	tc.lastID = id
	return nil
}
