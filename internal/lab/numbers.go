package lab

import (
	"fmt"
	"strings"
)

// Numbers returns a derived table n whose column i runs from 1 to count, which is a multiple of 1,000. It works on every version.
func Numbers(count int) string {
	upTo := func(n int) string {
		rows := make([]string, n)
		for i := range rows {
			rows[i] = fmt.Sprint("SELECT ", i, " AS d")
		}
		return "(" + strings.Join(rows, " UNION ALL ") + ")"
	}
	return fmt.Sprintf("(SELECT 1 + a.d + 10 * b.d + 1000 * c.d AS i FROM %s a, %s b, %s c) n", upTo(10), upTo(100), upTo(count/1000))
}
