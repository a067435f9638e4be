package chunk

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRangeOfTwoColumns(t *testing.T) {
	key := Key{{Name: "n", DataType: "int"}, {Name: "b", DataType: "varbinary"}}
	r := Range{After: Bound{"1", "'"}, Last: Bound{"2", "z"}}
	assert.Equal(t, "TRUE AND (`n` > 1 OR `n` = 1 AND `b` > x'27') AND (`n` < 2 OR `n` = 2 AND `b` <= x'7a')", key.Condition(r))
	assert.Equal(t, "(`n`, `b`) > (1, x'27') AND (`n`, `b`) <= (2, x'7a')", key.Describe(r))
	assert.True(t, Range{After: r.Last}.Follows(r))
	assert.False(t, Range{}.Follows(Range{}))
}
