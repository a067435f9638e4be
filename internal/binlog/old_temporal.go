package binlog

import "slices"

// MariaDB has its own old format for times with a fraction, from version 5.3. It is still used by tables that were made before
// 10.1, or with mysql56_temporal_format=OFF. The log gives such a column the type of one without a fraction, so the size of
// its values is not in the log. A native replica takes the number of digits from its own table.

// IsOldTemporal reports whether the type is a time in a format from before MySQL 5.6.
func (t Type) IsOldTemporal() bool {
	return t == TypeOldTime || t == TypeOldDateTime || t == TypeOldTimestamp
}

const maxScale = 6

// oldTemporalSizes gives the bytes of a value, by its digits after the point.
var oldTemporalSizes = map[Type][maxScale + 1]uint8{
	TypeOldTime:      {3, 4, 4, 5, 5, 5, 6},
	TypeOldDateTime:  {8, 6, 6, 7, 7, 7, 8},
	TypeOldTimestamp: {4, 5, 5, 6, 6, 7, 7},
}

// WithScales returns the layout of a table that LacksScales, given each old temporal column's digits after the point.
func (t *Table) WithScales(scale func(column int) int) *Table {
	scaled := *t
	scaled.LacksScales = false
	scaled.Columns = slices.Clone(t.Columns)
	scaled.valueSizes = slices.Clone(t.valueSizes)
	for i := range scaled.Columns {
		column := &scaled.Columns[i]
		if column.Type.IsOldTemporal() {
			column.Scale = min(scale(i), maxScale)
			scaled.valueSizes[i] = column.valueSize()
		}
	}
	return &scaled
}

// SplitBy returns a change of a table that LacksScales, as a change of the layout that WithScales returned.
func (c *Change) SplitBy(layout *Table) (*Change, error) {
	split := *c
	split.Table = layout
	split.Count = 0
	return &split, split.countRows()
}

// estimateRows counts the rows of a table that LacksScales. It is right if all the old temporal columns have the same scale.
func (c *Change) estimateRows() int {
	for _, layout := range c.Table.likelyLayouts {
		split, err := c.SplitBy(layout)
		if err == nil {
			return max(split.Count, 1)
		}
	}
	return 1
}

// noteOldTemporals marks a table of MariaDB's whose values cannot be told apart by the log alone.
func (t *Table) noteOldTemporals() {
	t.LacksScales = slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Type.IsOldTemporal() })
	if !t.LacksScales {
		return
	}
	var guesses []*Table
	for _, scale := range []int{0, 6, 3, 1, 5} { // Each other scale has the same sizes as one of these.
		guesses = append(guesses, t.WithScales(func(int) int { return scale }))
	}
	t.likelyLayouts = guesses
}

// appendOldFractional appends an old temporal value that has a fraction. It is stored as a count of its smallest units.
func appendOldFractional(dst, raw []byte, s Storage) []byte {
	const (
		microsPerSecond = 1_000_000
		// zeroTime is added to a TIME, so that negative values sort first. It is 839 hours.
		zeroTime = 839 * 3600 * microsPerSecond
	)
	unit := [...]int64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[s.Scale]
	if s.Type == TypeOldTimestamp {
		dst = appendTimestamp(dst, bigEndian(raw[:4]))
		return appendFraction(dst, int64(bigEndian(raw[4:]))*unit, s.Scale)
	}
	micros := int64(bigEndian(raw)) * unit
	if s.Type == TypeOldTime {
		micros -= zeroTime
		if micros < 0 {
			micros = -micros
			dst = append(dst, '-')
		}
	}
	seconds := uint64(micros / microsPerSecond)
	hours := seconds / 3600
	if s.Type == TypeOldDateTime {
		days := hours / 24
		hours %= 24
		// The format counts 32 days to a month and 13 months to a year, which leaves room for zero dates.
		dst = appendDate(dst, days/32/13, days/32%13, days%32)
		dst = append(dst, ' ')
	}
	dst = appendClock(dst, hours, seconds/60%60, seconds%60)
	return appendFraction(dst, micros%microsPerSecond, s.Scale)
}
