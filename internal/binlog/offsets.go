package binlog

import (
	"errors"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/position"
)

// ErrNoOffsets says that a server's binlog can only be read by GTID.
var ErrNoOffsets = errors.New("the server keeps its binlog in InnoDB (binlog_storage_engine=innodb), where it has no offsets and is read only by GTID")

// CheckOffsets returns ErrNoOffsets for a position in the kind of binlog that MariaDB has had since 12.3.
func CheckOffsets(place position.File) error {
	if strings.HasSuffix(place.Name, ".ibb") {
		return fmt.Errorf("%w; give a GTID position where one is accepted, or start the server without binlog_storage_engine", ErrNoOffsets)
	}
	return nil
}
