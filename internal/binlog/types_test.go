package binlog_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/truelag/truelag/internal/lab"
)

// columnType is a type, the values at its edges, and a way to draw others. All are SQL.
type columnType struct {
	name  string
	edges []string
	draw  func(*rand.Rand) string
}

// writeAllTypes changes rows of a table for each type, with each kind of image and of compression. It returns the number of tables.
func writeAllTypes(s *lab.Server) int {
	random := rand.New(rand.NewPCG(1, 2))
	// The server brings each value into the range of its column.
	script := []string{"SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'; CREATE DATABASE d CHARSET utf8mb4; USE d"}
	families := typeFamilies(s)
	for i, family := range families {
		script = append(script, familyScript(s, fmt.Sprint("t", i), family, random)...)
	}
	s.Script(strings.Join(script, ";\n"))
	return len(families)
}

func familyScript(s *lab.Server, table string, family []columnType, random *rand.Rand) []string {
	var columns, rows []string
	for i, c := range family {
		columns = append(columns, fmt.Sprintf("c%d %s NULL", i, c.name))
	}
	for id := range 60 {
		row := []string{fmt.Sprint(id)}
		for _, c := range family {
			switch {
			case id < len(c.edges):
				row = append(row, c.edges[id])
			case random.IntN(8) == 0:
				row = append(row, "NULL")
			default:
				row = append(row, c.draw(random))
			}
		}
		rows = append(rows, "("+strings.Join(row, ",")+")")
	}
	create := fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY, %s)", table, strings.Join(columns, ","))
	if s.Version == lab.MariaDB && family[0].name == oldTemporals[0].name {
		create = "SET GLOBAL mysql56_temporal_format = OFF;" + create + "; SET GLOBAL mysql56_temporal_format = ON"
	}
	compress := "DO %d"
	if s.Version == lab.MariaDB {
		compress = "SET GLOBAL log_bin_compress = %d"
	} else if s.Info.IsMySQL(8, 0, 20) {
		compress = "SET binlog_transaction_compression = %d"
	}
	return []string{
		create, "SET binlog_row_image = FULL", fmt.Sprintf("INSERT INTO %s VALUES %s", table, strings.Join(rows, ",")),
		fmt.Sprintf(compress, 1), fmt.Sprintf("UPDATE %s SET id = id + 100 WHERE id < 30", table), fmt.Sprintf(compress, 0),
		"SET binlog_row_image = MINIMAL", fmt.Sprintf("UPDATE %s SET c0 = %s", table, family[0].edges[0]), fmt.Sprintf("INSERT INTO %s (id) VALUES (999)", table),
		"SET binlog_row_image = NOBLOB", "DELETE FROM " + table,
	}
}

func typeFamilies(s *lab.Server) [][]columnType {
	families := [][]columnType{numberTypes(), decimalTypes(), temporalTypes(), stringTypes(), memberTypes(), {geometryType, jsonType}}
	if s.Version == lab.MariaDB {
		uuid := func(r *rand.Rand) string { return fmt.Sprintf("'%08x-0000-4000-8000-%012x'", r.Uint32(), r.Uint32()) }
		address := func(r *rand.Rand) string { return fmt.Sprintf("'%x::%x'", r.IntN(1<<16), r.IntN(1<<16)) }
		families = append(families, oldTemporals, []columnType{{"UUID", []string{"UUID()"}, uuid}, {"INET6", []string{"'::'"}, address}})
	}
	if s.Info.IsMySQL(9, 0, 0) {
		vector := func(r *rand.Rand) string { return fmt.Sprintf("TO_VECTOR('[%f,%f]')", r.Float32(), r.Float32()) }
		families = append(families, []columnType{{"VECTOR(2)", []string{"TO_VECTOR('[0,0]')"}, vector}})
	}
	return families
}

func numberTypes() (types []columnType) {
	integer := func(r *rand.Rand) string { return fmt.Sprint(int64(r.Uint64()) >> r.IntN(64)) }
	limits := []string{"0", "-1", fmt.Sprint(math.MinInt64), fmt.Sprint(uint64(math.MaxUint64))}
	for _, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		types = append(types, columnType{name, limits, integer}, columnType{name + " UNSIGNED", limits, integer})
	}
	for _, bits := range []int{1, 7, 8, 9, 33, 63, 64} {
		types = append(types, columnType{fmt.Sprintf("BIT(%d)", bits), []string{"0", "~0"}, func(r *rand.Rand) string { return fmt.Sprint(r.Uint64() >> (64 - bits)) }})
	}
	float := func(r *rand.Rand) string { return fmt.Sprintf("%.17fe%d", r.NormFloat64(), r.IntN(70)-35) }
	floats := []string{"0", "-0e0", "1.7976931348623157e308", "5e-324", "0.1"}
	return append(types, columnType{"FLOAT", floats, float}, columnType{"DOUBLE", floats, float})
}

func digits(r *rand.Rand, count int) string {
	text := make([]byte, count)
	for i := range text {
		text[i] = "0001234567899"[r.IntN(13)]
	}
	return string(text)
}

// decimalTypes has every count of digits that is left over from the groups of nine, on both sides of the point.
func decimalTypes() (types []columnType) {
	sizes := [][2]int{{65, 0}, {65, 30}, {30, 30}, {1, 0}, {1, 1}}
	for n := 1; n <= 10; n++ {
		sizes = append(sizes, [2]int{2 * n, n}, [2]int{11, n})
	}
	for _, size := range sizes {
		draw := func(r *rand.Rand) string {
			return fmt.Sprintf("'%s0%s.%s'", []string{"", "-"}[r.IntN(2)], digits(r, r.IntN(size[0]-size[1]+1)), digits(r, size[1]))
		}
		types = append(types, columnType{fmt.Sprintf("DECIMAL(%d,%d)", size[0], size[1]), []string{"0", "1e70", "-1e70", "-0.1"}, draw})
	}
	return types
}

func drawTime(r *rand.Rand) string {
	return fmt.Sprintf("'%s%d:%02d:%02d.%s'", []string{"", "-"}[r.IntN(2)], r.IntN(839)>>r.IntN(11), r.IntN(60), r.IntN(60), digits(r, 6))
}

func drawDateTime(fromYear, years int) func(*rand.Rand) string {
	return func(r *rand.Rand) string {
		return fmt.Sprintf("'%04d-%02d-%02d %02d:%02d:%02d.%s'", fromYear+r.IntN(years), 1+r.IntN(12), 1+r.IntN(28), r.IntN(24), r.IntN(60), r.IntN(60), digits(r, 6))
	}
}

var (
	timeEdges      = []string{"'00:00:00'", "'838:59:59'", "'-838:59:59'", "'-00:00:00.000001'", "'-00:00:01.5'"}
	dateTimeEdges  = []string{"'0000-00-00'", "'9999-12-31 23:59:59'", "'2024-00-00'", "'2023-02-31'", "'1969-12-31 23:59:59.5'", "'0001-01-01'"}
	timestampEdges = []string{"'0000-00-00'", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07'"}

	// oldTemporals have no fraction: go-mysql cannot read the old format with one.
	oldTemporals = []columnType{
		{"DATETIME", dateTimeEdges, drawDateTime(0, 9999)}, {"TIMESTAMP", timestampEdges, drawDateTime(1971, 66)}, {"TIME", timeEdges, drawTime},
	}
)

func temporalTypes() []columnType {
	year := func(r *rand.Rand) string { return fmt.Sprint(1901 + r.IntN(255)) }
	types := []columnType{{"YEAR", []string{"0", "1901", "2155"}, year}, {"DATE", dateTimeEdges, drawDateTime(0, 9999)}}
	for scale := range 7 {
		for _, c := range oldTemporals {
			c.name = fmt.Sprintf("%s(%d)", c.name, scale)
			types = append(types, c)
		}
	}
	return types
}

func drawText(r *rand.Rand) string {
	letters := []rune("ab \té\"ß€😀")
	text := make([]rune, r.IntN(400)>>r.IntN(8))
	for i := range text {
		text[i] = letters[r.IntN(len(letters))]
	}
	return fmt.Sprintf("CONVERT(x'%x' USING utf8mb4)", string(text))
}

// stringTypes has sizes on both sides of those at which a value's length takes one more byte.
func stringTypes() (types []columnType) {
	edges := []string{"''", "' '", "x'0000'", "REPEAT('x', 255)", "REPEAT('x', 256)", "REPEAT('x', 70000)"}
	for _, name := range []string{
		"CHAR(0)", "CHAR(1)", "CHAR(63)", "CHAR(64)", "CHAR(255)", "CHAR(255) CHARSET latin1", "CHAR(100) CHARSET utf16", "BINARY(4)", "BINARY(255)",
		"VARCHAR(63)", "VARCHAR(64)", "VARCHAR(255) CHARSET latin1", "VARCHAR(90) CHARSET gbk", "VARBINARY(255)", "VARBINARY(256)",
		"TINYTEXT", "TEXT CHARSET latin1", "MEDIUMTEXT", "LONGTEXT", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB",
	} {
		types = append(types, columnType{name, edges, drawText})
	}
	return types
}

func memberTypes() (types []columnType) {
	members := func(count int) string {
		labels := make([]string, count)
		for i := range labels {
			labels[i] = fmt.Sprintf("'m%d'", i)
		}
		return strings.Join(labels, ",")
	}
	for _, count := range []int{1, 255, 256, 300} {
		draw := func(r *rand.Rand) string { return fmt.Sprint(1 + r.IntN(count)) }
		types = append(types, columnType{"ENUM(" + members(count) + ")", []string{"'none'", fmt.Sprint(count)}, draw})
	}
	for _, count := range []int{1, 8, 9, 17, 25, 33, 64} {
		draw := func(r *rand.Rand) string { return fmt.Sprint(r.Uint64() >> (64 - count)) }
		types = append(types, columnType{"SET(" + members(count) + ")", []string{"''", fmt.Sprintf("'m%d'", count-1)}, draw})
	}
	return types
}

var geometryType = columnType{"GEOMETRY", []string{"ST_GeomFromText('POLYGON((0 0,1 0,1 1,0 0))')"}, func(r *rand.Rand) string {
	return fmt.Sprintf("POINT(%f, %f)", r.NormFloat64(), r.NormFloat64())
}}

var jsonType = columnType{"JSON", []string{
	"'null'", "'[]'", "'{}'", "'[true, false, 1.0, -32768, 65535, 2147483648, -9223372036854775808, 18446744073709551615, 1e100, 1e-20]'",
	"JSON_OBJECT('large', REPEAT('x', 70000), 'inlined', -2147483648, 'nested', JSON_ARRAY(1, 70000))",
	"JSON_ARRAY(1.50, -0.001, DATE '2024-02-29', TIME '-01:02:03.5', TIMESTAMP '2024-02-29 01:02:03.000004')",
}, func(r *rand.Rand) string { return drawJSON(r, 3) }}

func drawJSON(r *rand.Rand, depth int) string {
	var members []string
	for range r.IntN(5) {
		value := []string{drawText(r), fmt.Sprint(int64(r.Uint64()) >> r.IntN(64)), fmt.Sprintf("%ge0", r.Float64()+1), "NULL"}[r.IntN(4)]
		if depth > 0 && r.IntN(3) == 0 {
			value = drawJSON(r, depth-1)
		}
		members = append(members, fmt.Sprintf("'k%s', %s", digits(r, r.IntN(4)), value))
	}
	return []string{"JSON_OBJECT(", "JSON_ARRAY("}[r.IntN(2)] + strings.Join(members, ",") + ")"
}
