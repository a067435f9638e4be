package schema

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTypeFits(t *testing.T) {
	for _, test := range []struct {
		from, to Type
		fits     bool
	}{
		{Type{Full: "int(11)"}, Type{Full: "int"}, true},
		{Type{Full: "int unsigned"}, Type{Full: "bigint"}, true},
		{Type{Full: "int unsigned"}, Type{Full: "int"}, false},
		{Type{Full: "tinyint"}, Type{Full: "bigint unsigned"}, false},
		{Type{Full: "decimal(5,2)"}, Type{Full: "decimal(6,3)"}, true},
		{Type{Full: "decimal(5,2)"}, Type{Full: "decimal(5,3)"}, false},
		{Type{"char(9)", "utf8mb3"}, Type{"varchar(9)", "utf8mb4"}, true},
		{Type{"varchar(9)", "utf8mb4"}, Type{"char(9)", "utf8mb4"}, false},
		{Type{"varchar(9)", "latin1"}, Type{"varchar(9)", "utf8mb4"}, true},
		{Type{"varchar(9)", "latin2"}, Type{"varchar(9)", "utf8mb4"}, false},
		{Type{"text", "latin1"}, Type{"text", "utf8mb4"}, false},
		{Type{"text", "latin1"}, Type{"mediumtext", "utf8mb4"}, true},
		{Type{"varchar(64)", "utf8mb4"}, Type{"tinytext", "utf8mb4"}, false},
		{Type{Full: "binary(2)"}, Type{Full: "binary(3)"}, false},
		{Type{"enum('a')", "ascii"}, Type{"enum('a','b')", "ascii"}, true},
		{Type{"enum('a')", "ascii"}, Type{"enum('b','a')", "ascii"}, false},
		{Type{Full: "datetime"}, Type{Full: "datetime(6)"}, true},
		{Type{Full: "datetime"}, Type{Full: "timestamp"}, false},
		{Type{Full: "json"}, Type{"longtext", "utf8mb4"}, true},
	} {
		assert.Equal(t, test.fits, test.from.Fits(test.to), "%v into %v", test.from, test.to)
	}
}

func TestOffsetsBetween(t *testing.T) {
	zone := Offsets{{0, -210}, {100, -150}, {200, -210}}
	assert.Equal(t, "-03:30", zone.Between(10, 99).Fixed())
	assert.Equal(t, "-02:30", zone.Between(100, 199).Fixed())
	assert.Empty(t, zone.Between(99, 100).Fixed())
	assert.True(t, zone.Between(250, 300).Equal(Offsets{{0, -210}}.Between(250, 300)))
}
