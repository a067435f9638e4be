package ddl

// ForeignKeyColumns returns the child's columns of each foreign key that a statement defines with the words FOREIGN KEY.
func (s *Statement) ForeignKeyColumns() (keys [][]string) {
	if s.Kind != Table || !s.ForeignKeys {
		return nil
	}
	rest := s.tokenize()
	for rest.more() {
		if !rest.acceptAll("FOREIGN", "KEY") {
			rest.take()
			continue
		}
		rest.acceptAll("IF", "NOT", "EXISTS")
		if !rest.peek(0).is("(") {
			rest.take() // This is the name of the key's index, or of a key that is dropped.
		}
		var columns []string
		for _, column := range rest.group().splitAtCommas() {
			columns = append(columns, column.name())
		}
		if rest.accept("REFERENCES") {
			keys = append(keys, columns)
		}
	}
	return keys
}
