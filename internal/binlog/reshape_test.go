package binlog

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestWidenedDecimalKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[1-9][0-9]{0,19}(\.[0-9]{1,15})?|-?0\.[0-9]{0,14}[1-9]`).Draw(t, "value")
		from := Storage{Type: TypeDecimal, Length: 35, Scale: 15}
		moreScale := rapid.IntRange(0, 15).Draw(t, "scale")
		moreDigits := rapid.IntRange(0, 15).Draw(t, "digits")
		to := Storage{Type: TypeDecimal, Length: from.Length + moreScale + moreDigits, Scale: from.Scale + moreScale}
		require.True(t, from.WidensTo(to))

		widened := ReshapedColumn{Column: Column{Storage: to}}.appendWidened(nil, Field{Raw: appendStoredDecimal(nil, text, from)}, from)
		require.Len(t, widened, int(to.valueSize().size))
		want, _ := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(string(AppendDecimal(nil, widened, to.Length, to.Scale)))
		require.Zero(t, want.Cmp(got))
	})
}

func TestReshapedLayoutReadsBack(t *testing.T) {
	storages := []Storage{
		{Type: TypeLong}, {Type: TypeDouble}, {TypeChar, 1020, 0}, {TypeChar, 3, 0}, {TypeVarchar, 300, 0}, {TypeEnum, 2, 0}, {TypeSet, 8, 0},
		{TypeBit, 9, 0}, {TypeDecimal, 20, 3}, {TypeTime, 0, 5}, {TypeBlob, 3, 0}, {TypeJSON, 4, 0},
	}
	rapid.Check(t, func(t *rapid.T) {
		var columns []ReshapedColumn
		for range rapid.IntRange(1, 300).Draw(t, "columns") {
			c := Column{Storage: rapid.SampledFrom(storages).Draw(t, "storage"), Nullable: rapid.Bool().Draw(t, "nullable")}
			columns = append(columns, ReshapedColumn{Column: c, Origin: -1})
		}
		made := NewReshaper(&Table{}, columns).To
		const flagsAndEmptyNames = 6
		read, err := parseTable(append(make([]byte, flagsAndEmptyNames), made.layout...), false)
		require.NoError(t, err)
		require.Equal(t, made.Columns, read.Columns)
	})
}
