// Package schema pairs each table in the binlog with its table on the target, and proves that the two agree.
// The apply stage asks its Catalog before it plans a table's first row, and the writers use the Table that it gets.
//
// The binlog says little of a table, so the target's table is also compared with the source's. The source may be far ahead
// of the rows in hand. The DDL in between, called the backlog, is therefore first replayed on the target's list of columns.
package schema
