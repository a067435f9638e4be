package binlog

import (
	"bytes"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEventTypesAndFlagsAgreeWithGoMySQL(t *testing.T) {
	for ours, theirs := range map[eventType]replication.EventType{
		queryEvent:                       replication.QUERY_EVENT,
		stopEvent:                        replication.STOP_EVENT,
		rotateEvent:                      replication.ROTATE_EVENT,
		intVarEvent:                      replication.INTVAR_EVENT,
		appendBlockEvent:                 replication.APPEND_BLOCK_EVENT,
		randEvent:                        replication.RAND_EVENT,
		userVarEvent:                     replication.USER_VAR_EVENT,
		formatDescriptionEvent:           replication.FORMAT_DESCRIPTION_EVENT,
		xidEvent:                         replication.XID_EVENT,
		beginLoadQueryEvent:              replication.BEGIN_LOAD_QUERY_EVENT,
		executeLoadQueryEvent:            replication.EXECUTE_LOAD_QUERY_EVENT,
		tableMapEvent:                    replication.TABLE_MAP_EVENT,
		writeRowsEventV1:                 replication.WRITE_ROWS_EVENTv1,
		updateRowsEventV1:                replication.UPDATE_ROWS_EVENTv1,
		deleteRowsEventV1:                replication.DELETE_ROWS_EVENTv1,
		incidentEvent:                    replication.INCIDENT_EVENT,
		heartbeatEvent:                   replication.HEARTBEAT_EVENT,
		ignorableEvent:                   replication.IGNORABLE_EVENT,
		rowsQueryEvent:                   replication.ROWS_QUERY_EVENT,
		writeRowsEventV2:                 replication.WRITE_ROWS_EVENTv2,
		updateRowsEventV2:                replication.UPDATE_ROWS_EVENTv2,
		deleteRowsEventV2:                replication.DELETE_ROWS_EVENTv2,
		gtidEvent:                        replication.GTID_EVENT,
		anonymousGTIDEvent:               replication.ANONYMOUS_GTID_EVENT,
		previousGTIDsEvent:               replication.PREVIOUS_GTIDS_EVENT,
		transactionContextEvent:          replication.TRANSACTION_CONTEXT_EVENT,
		viewChangeEvent:                  replication.VIEW_CHANGE_EVENT,
		xaPrepareEvent:                   replication.XA_PREPARE_LOG_EVENT,
		partialUpdateRowsEvent:           replication.PARTIAL_UPDATE_ROWS_EVENT,
		transactionPayloadEvent:          replication.TRANSACTION_PAYLOAD_EVENT,
		heartbeatEventV2:                 replication.HEARTBEAT_LOG_EVENT_V2,
		taggedGTIDEvent:                  replication.GTID_TAGGED_LOG_EVENT,
		mariaDBAnnotateRowsEvent:         replication.MARIADB_ANNOTATE_ROWS_EVENT,
		mariaDBCheckpointEvent:           replication.MARIADB_BINLOG_CHECKPOINT_EVENT,
		mariaDBGTIDEvent:                 replication.MARIADB_GTID_EVENT,
		mariaDBGTIDListEvent:             replication.MARIADB_GTID_LIST_EVENT,
		mariaDBStartEncryptionEvent:      replication.MARIADB_START_ENCRYPTION_EVENT,
		mariaDBCompressedQueryEvent:      replication.MARIADB_QUERY_COMPRESSED_EVENT,
		mariaDBCompressedWriteRowsEvent:  replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1,
		mariaDBCompressedUpdateRowsEvent: replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1,
		mariaDBCompressedDeleteRowsEvent: replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1,
	} {
		assert.EqualValues(t, theirs, ours, ours.String())
	}
	for ours, theirs := range map[uint16]uint16{
		flagFileInUse:      replication.LOG_EVENT_BINLOG_IN_USE_F,
		flagThreadSpecific: replication.LOG_EVENT_THREAD_SPECIFIC_F,
		flagArtificial:     replication.LOG_EVENT_ARTIFICIAL_F,
		flagRelayLog:       replication.LOG_EVENT_RELAY_LOG_F,
		flagIgnorable:      replication.LOG_EVENT_IGNORABLE_F,
	} {
		assert.Equal(t, theirs, ours)
	}
}

func TestEarlierReadsMySQLsPreviousGTIDs(t *testing.T) {
	const a, b = "aaaaaaaa-0000-1111-2222-333333333333", "bbbbbbbb-0000-1111-2222-333333333333"
	for _, text := range []string{"", a + ":1-5:9," + b + ":3", a + ":1-5:nightly:2", a + ":1-5," + b + ":nightly:2"} {
		set, err := mysql.ParseMysqlGTIDSet(text)
		require.NoError(t, err)
		r := Reader{previousGTIDs: append(new(Encoder).header(nil, previousGTIDsEvent), set.Encode()...)}
		got, err := r.PreviousGTIDs()
		require.NoError(t, err, text)
		assert.Equal(t, text, got.String())
	}
}

func TestTaggedGTIDsAgreeWithGoMySQL(t *testing.T) {
	// In this format, a number below 128 is stored doubled, and a signed one is doubled again. Each field follows its own number.
	head := []byte{2, 100, 0, 0, 2, 2}
	head = append(head, bytes.Repeat([]byte{2 * 0x11}, 16)...)
	head = append(head, 4, 4*7, 6, 2*2, 'h', 'i', 8, 4*3, 10, 4*5, 12, 2*90)
	for _, originalTime := range [][]byte{nil, {14, 2 * 80}} {
		body := slices.Concat(head, originalTime, []byte{16, 2 * 100, 18, 2 * 84})
		var theirs replication.GtidTaggedLogEvent
		require.NoError(t, theirs.Decode(body))
		var ours Transaction
		require.NoError(t, readTaggedGTID(&ours, body))
		assert.Equal(t, "11111111-1111-1111-1111-111111111111:hi:7", ours.GTID.String())
		assert.Equal(t, theirs.LastCommitted, ours.LastCommitted)
		assert.Equal(t, theirs.SequenceNumber, ours.SequenceNumber)
		assert.EqualValues(t, theirs.ImmediateCommitTimestamp, ours.CommitMicros)
		assert.EqualValues(t, theirs.OriginalCommitTimestamp, ours.OriginalMicros)
	}
	for size := range 22 {
		assert.Error(t, readTaggedGTID(&Transaction{}, head[:size]), size)
	}
}
