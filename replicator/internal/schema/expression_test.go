package schema

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func tableWith(generated Column) *Definition {
	generated.Name, generated.Generated = "g", true
	return &Definition{Columns: []Column{
		{Name: "n", DataType: "int"}, {Name: "s", DataType: "varchar"}, {Name: "c", DataType: "char"}, {Name: "j", DataType: "json"},
		{Name: "d", DataType: "datetime"}, {Name: "ts", DataType: "timestamp"}, generated,
	}}
}

func TestWhichExpressionsDependOnTheSession(t *testing.T) {
	tests := []struct {
		expression            string
		onSession, onTimeZone bool
	}{
		{"((`n` * 2) + 1.5e0)", false, false},
		{"concat(lower(`s`),_utf8mb4'hour(`ts`) \\' /')", false, false},
		{"json_unquote(json_extract(`j`,_utf8mb4'$.a'))", false, false},
		{"cast(`s` as char(9) charset latin1)", false, false},
		{"if((`ts` is null),1,NULL)", false, false},
		{"if(isnull(`ts`),1,NULL)", false, false},
		{"unix_timestamp(`ts`) + year(`d`)", false, false},
		{"(`n` / 3)", true, false},
		{"length(`c`)", true, false},
		{"year(`s`)", true, false},
		{"week(`d`)", true, false},
		{"(`d` > `s`)", true, false},
		{"a_function_of_the_future(`n`)", true, false},
		{"year(`ts`)", true, true},
		{"`s` + `ts` is null", true, true},
		{"unix_timestamp(`d`)", true, true},
		{"from_unixtime(`n`)", true, true},
		{"hour(`garbled`)", true, true},
	}
	for _, test := range tests {
		stored := tableWith(Column{DataType: "bigint", Expression: test.expression})
		assert.Equal(t, test.onSession, stored.DependsOnSession(), test.expression)
		assert.False(t, stored.ZoneInIndex(), "a stored value can be read back")

		virtual := tableWith(Column{DataType: "bigint", Expression: test.expression, Virtual: true})
		assert.False(t, virtual.DependsOnSession(), "nothing of it is stored")

		virtual.IndexExpressions = []string{"(`g` + 1)"}
		assert.Equal(t, test.onSession, virtual.DependsOnSession(), test.expression)
		assert.Equal(t, test.onTimeZone, virtual.ZoneInIndex(), test.expression)
	}
}

func TestStoringATimeDependsOnTheSession(t *testing.T) {
	assert.True(t, tableWith(Column{DataType: "date", Expression: "`s`"}).DependsOnSession())
	assert.True(t, tableWith(Column{DataType: "timestamp", Expression: "`s`", Virtual: true, Indexed: true}).ZoneInIndex())
}

func FuzzExpression(f *testing.F) {
	f.Add("if((`g` is null),year(`ts`),g(`n`))")
	f.Fuzz(func(t *testing.T, expression string) {
		d := tableWith(Column{DataType: "int", Expression: expression, Virtual: true, Indexed: true})
		assert.True(t, sameExpression(expression, expression))
		d.DependsOnSession()
		d.ZoneInIndex() // it ends even if the expression names its own column
	})
}
