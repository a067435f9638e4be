package remote

import (
	"math"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/truelag/truelag/internal/position"
)

// command returns the dump command, with room for the packet's header.
func (r Request) command(mariaDB bool) ([]byte, error) {
	var flags uint16
	if !r.Follow {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	if mariaDB && r.Follow {
		flags |= replication.BINLOG_SEND_ANNOTATE_ROWS_EVENT // binlog.Cause is worked out from these events.
	}
	switch {
	case r.ByGTID && !mariaDB:
		return r.dumpByGTID(flags)
	case r.ByGTID:
		// MariaDB takes the GTIDs from @slave_connect_state.
		return r.dumpByOffset(flags, position.File{}), nil
	}
	return r.dumpByOffset(flags, r.From.File), nil
}

func (r Request) dumpByGTID(flags uint16) ([]byte, error) {
	set, err := gomysql.ParseMysqlGTIDSet(r.From.GTIDs.String())
	if err != nil {
		return nil, err
	}
	encoded := set.Encode()
	packet := make([]byte, packetHeaderSize)
	packet = append(packet, gomysql.COM_BINLOG_DUMP_GTID)
	packet = le.AppendUint16(packet, flags)
	packet = le.AppendUint32(packet, r.ServerID)
	packet = le.AppendUint32(packet, 0) // The file name is empty.
	packet = le.AppendUint64(packet, firstEventAt)
	packet = le.AppendUint32(packet, uint32(len(encoded)))
	return append(packet, encoded...), nil
}

func (r Request) dumpByOffset(flags uint16, from position.File) []byte {
	// The command has only 32 bits for the offset. Past that, it asks for the whole file, and the Reader skips the start.
	if from.Offset < firstEventAt || from.Offset > math.MaxUint32 {
		from.Offset = firstEventAt
	}
	packet := make([]byte, packetHeaderSize)
	packet = append(packet, gomysql.COM_BINLOG_DUMP)
	packet = le.AppendUint32(packet, uint32(from.Offset))
	packet = le.AppendUint16(packet, flags)
	packet = le.AppendUint32(packet, r.ServerID)
	return append(packet, from.Name...)
}
