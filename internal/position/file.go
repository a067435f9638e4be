package position

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// File is a file name and an offset in one server's binlog. The zero value is unknown.
type File struct {
	Name   string `json:"name"`
	Offset uint64 `json:"offset"`
}

// IsZero reports whether f is unknown.
func (f File) IsZero() bool { return f.Name == "" }

// Index returns the number that ends the file's name, or 0 if there is none.
func (f File) Index() uint64 {
	suffix := f.Name[strings.LastIndexByte(f.Name, '.')+1:]
	index, _ := strconv.ParseUint(suffix, 10, 63)
	return index
}

// Compare orders two positions by file number and then by offset. Names would sort wrongly, since binlog.1000000 follows binlog.999999.
func (f File) Compare(o File) int {
	if f.Name == o.Name {
		return cmp.Compare(f.Offset, o.Offset)
	}
	return cmp.Or(cmp.Compare(f.Index(), o.Index()), cmp.Compare(f.Offset, o.Offset))
}

func (f File) String() string {
	if f.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s:%d", f.Name, f.Offset)
}

// Position is a point in a server's history, given as GTIDs, as a file offset, or as both.
type Position struct {
	GTIDs Set  `json:"gtids"`
	File  File `json:"file"`
}

// String returns the GTIDs if there are any, because they mean the same on every server.
func (p Position) String() string {
	if p.GTIDs.IsEmpty() {
		return p.File.String()
	}
	return p.GTIDs.String()
}
