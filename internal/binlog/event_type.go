package binlog

// eventType is the type code in an event's header.
//
// The codes are listed here, and not taken from go-mysql's replication package,
// because that package also connects to servers and runs SQL. A test compares the two lists.
type eventType uint8

// These are MySQL's event types. MariaDB shares the older ones.
const (
	queryEvent              eventType = 2
	stopEvent               eventType = 3
	rotateEvent             eventType = 4
	intVarEvent             eventType = 5
	appendBlockEvent        eventType = 9
	randEvent               eventType = 13
	userVarEvent            eventType = 14
	formatDescriptionEvent  eventType = 15
	xidEvent                eventType = 16
	beginLoadQueryEvent     eventType = 17
	executeLoadQueryEvent   eventType = 18
	tableMapEvent           eventType = 19
	writeRowsEventV1        eventType = 23
	updateRowsEventV1       eventType = 24
	deleteRowsEventV1       eventType = 25
	incidentEvent           eventType = 26
	heartbeatEvent          eventType = 27
	ignorableEvent          eventType = 28
	rowsQueryEvent          eventType = 29
	writeRowsEventV2        eventType = 30
	updateRowsEventV2       eventType = 31
	deleteRowsEventV2       eventType = 32
	gtidEvent               eventType = 33
	anonymousGTIDEvent      eventType = 34
	previousGTIDsEvent      eventType = 35
	transactionContextEvent eventType = 36
	viewChangeEvent         eventType = 37
	xaPrepareEvent          eventType = 38
	partialUpdateRowsEvent  eventType = 39
	transactionPayloadEvent eventType = 40
	heartbeatEventV2        eventType = 41
	taggedGTIDEvent         eventType = 42
)

// These are MariaDB's own event types.
const (
	mariaDBAnnotateRowsEvent         eventType = 160
	mariaDBCheckpointEvent           eventType = 161
	mariaDBGTIDEvent                 eventType = 162
	mariaDBGTIDListEvent             eventType = 163
	mariaDBStartEncryptionEvent      eventType = 164
	mariaDBCompressedQueryEvent      eventType = 165
	mariaDBCompressedWriteRowsEvent  eventType = 166
	mariaDBCompressedUpdateRowsEvent eventType = 167
	mariaDBCompressedDeleteRowsEvent eventType = 168
)

// These are the flags in an event's header.
const (
	flagFileInUse      uint16 = 0x01
	flagThreadSpecific uint16 = 0x04
	flagArtificial     uint16 = 0x20 // The event was made up for the reader, and is in no file.
	flagRelayLog       uint16 = 0x40 // A replica wrote the event, and not its source.
	flagIgnorable      uint16 = 0x80
)

// String returns the name of the type, for error messages.
func (t eventType) String() string {
	if name, ok := eventNames[t]; ok {
		return name
	}
	return "UnknownEvent"
}

var eventNames = map[eventType]string{
	queryEvent:                       "QueryEvent",
	stopEvent:                        "StopEvent",
	rotateEvent:                      "RotateEvent",
	intVarEvent:                      "IntVarEvent",
	appendBlockEvent:                 "AppendBlockEvent",
	randEvent:                        "RandEvent",
	userVarEvent:                     "UserVarEvent",
	formatDescriptionEvent:           "FormatDescriptionEvent",
	xidEvent:                         "XIDEvent",
	beginLoadQueryEvent:              "BeginLoadQueryEvent",
	executeLoadQueryEvent:            "ExecuteLoadQueryEvent",
	tableMapEvent:                    "TableMapEvent",
	writeRowsEventV1:                 "WriteRowsEventV1",
	updateRowsEventV1:                "UpdateRowsEventV1",
	deleteRowsEventV1:                "DeleteRowsEventV1",
	incidentEvent:                    "IncidentEvent",
	heartbeatEvent:                   "HeartbeatEvent",
	ignorableEvent:                   "IgnorableEvent",
	rowsQueryEvent:                   "RowsQueryEvent",
	writeRowsEventV2:                 "WriteRowsEventV2",
	updateRowsEventV2:                "UpdateRowsEventV2",
	deleteRowsEventV2:                "DeleteRowsEventV2",
	gtidEvent:                        "GTIDEvent",
	anonymousGTIDEvent:               "AnonymousGTIDEvent",
	previousGTIDsEvent:               "PreviousGTIDsEvent",
	transactionContextEvent:          "TransactionContextEvent",
	viewChangeEvent:                  "ViewChangeEvent",
	xaPrepareEvent:                   "XAPrepareLogEvent",
	partialUpdateRowsEvent:           "PartialUpdateRowsEvent",
	transactionPayloadEvent:          "TransactionPayloadEvent",
	heartbeatEventV2:                 "HeartbeatLogEventV2",
	taggedGTIDEvent:                  "Gtid_tagged_log_event",
	mariaDBAnnotateRowsEvent:         "MariadbAnnotateRowsEvent",
	mariaDBCheckpointEvent:           "MariadbBinLogCheckPointEvent",
	mariaDBGTIDEvent:                 "MariadbGTIDEvent",
	mariaDBGTIDListEvent:             "MariadbGTIDListEvent",
	mariaDBStartEncryptionEvent:      "MariadbStartEncryptionEvent",
	mariaDBCompressedQueryEvent:      "MariadbQueryCompressedEvent",
	mariaDBCompressedWriteRowsEvent:  "MariadbWriteRowsCompressedEventV1",
	mariaDBCompressedUpdateRowsEvent: "MariadbUpdateRowsCompressedEventV1",
	mariaDBCompressedDeleteRowsEvent: "MariadbDeleteRowsCompressedEventV1",
}
