package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"
)

// handle is the allow-list: an event that is not named here is reported as Unsupported, never passed over.
func (r *Reader) handle(e event) (err error) {
	switch e.kind() {
	case replication.ROTATE_EVENT:
		return r.rotate(e)
	case replication.PREVIOUS_GTIDS_EVENT, replication.MARIADB_GTID_LIST_EVENT:
		r.earlier = bytes.Clone(e)
		r.idle()
		return nil
	case replication.FORMAT_DESCRIPTION_EVENT, replication.STOP_EVENT, replication.HEARTBEAT_EVENT,
		replication.HEARTBEAT_LOG_EVENT_V2, replication.MARIADB_BINLOG_CHECKPOINT_EVENT:
		r.idle()
		return nil
	case replication.MARIADB_START_ENCRYPTION_EVENT:
		if e.flags()&replication.LOG_EVENT_IGNORABLE_F == 0 {
			return errEncrypted
		}
		return nil // the server has decrypted what follows
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return r.payload.open(e.body())
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		err = r.gtid(e)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT:
		err = r.query(e)
	default:
		if !r.open && e.flags()&replication.LOG_EVENT_IGNORABLE_F != 0 {
			r.idle()
			return nil
		}
		err = r.content(e)
	}
	r.count(e)
	return err
}

// ErrMidTransaction says that reading began inside a transaction.
var ErrMidTransaction = errors.New("the position is not at the start of a transaction")

// content handles the events that belong inside a transaction.
func (r *Reader) content(e event) error {
	kind := e.kind()
	layout, isRows := rowsLayouts[kind], rowsLayouts[kind].known
	if !r.open && (isRows || kind == replication.TABLE_MAP_EVENT || kind == replication.XID_EVENT) {
		return ErrMidTransaction
	}
	r.current.Timestamp = e.timestamp()
	if r.Skim && (isRows || kind == replication.TABLE_MAP_EVENT) {
		return nil
	}
	if isRows {
		return r.rows(e, layout)
	}
	switch kind {
	case replication.TABLE_MAP_EVENT:
		r.annotation.maps++
		return r.tables.learn(e.body(), r.format.mariaDB)
	case replication.XID_EVENT:
		r.end(Committed)
	case replication.XA_PREPARE_LOG_EVENT:
		if onePhase := bytes.HasPrefix(e.body(), []byte{1}); onePhase {
			r.end(Committed)
		} else {
			r.end(XAPrepared)
		}
	case replication.MARIADB_ANNOTATE_ROWS_EVENT:
		r.annotation.reset(e.body())
	case replication.ROWS_QUERY_EVENT, replication.IGNORABLE_EVENT,
		replication.VIEW_CHANGE_EVENT, replication.TRANSACTION_CONTEXT_EVENT,
		replication.INTVAR_EVENT, replication.RAND_EVENT, replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT:
		// Notes, and the preludes of a logged statement, which is reported itself.
	default:
		r.unsupported(e)
	}
	return nil
}

func (r *Reader) unsupported(e event) {
	what := fmt.Sprintf("an event of type %d, which truelag does not know", e.kind())
	switch e.kind() {
	case replication.INCIDENT_EVENT:
		what = "an incident: the source says that changes are missing from its binlog"
	case replication.USER_VAR_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		what = "a change in statement format (binlog_format is not ROW)"
	default:
		if e.flags()&replication.LOG_EVENT_IGNORABLE_F != 0 {
			return
		}
	}
	alone := !r.open || e.kind() == replication.INCIDENT_EVENT && !r.explicit
	r.beginUnnamed(e)
	r.changes = append(r.changes, Change{Shape: Shape{Op: Unsupported}, Statement: &Statement{Text: what}})
	if alone {
		r.end(Committed)
	}
}

func (r *Reader) rotate(e event) error {
	c := cursor{rest: e.body()}
	r.at.Offset = c.uint(8)
	r.at.Name = string(c.rest)
	r.idle()
	return c.err()
}

func (r *Reader) query(e event) error {
	q, err := parseQuery(e.body())
	if err == nil && e.kind() == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		q.text, err = Inflate(q.text)
	}
	if err != nil {
		return err
	}
	r.beginUnnamed(e)
	r.current.Timestamp = e.timestamp() + q.seconds
	if string(q.text) == "BEGIN" {
		r.settings = r.settingsCache.parse(q.vars, r.format.mariaDB)
	}
	if r.control(q.text) {
		return nil
	}
	if st := q.statement(e.timestamp(), r.format.mariaDB); st != nil {
		st.ThreadSpecific = e.flags()&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0
		op := Query
		if name, ok := strings.CutPrefix(st.Text, "SAVEPOINT "); ok {
			op, st.Text = Savepoint, name
		} else if name, ok := strings.CutPrefix(st.Text, "ROLLBACK TO "); ok {
			op, st.Text = RollbackTo, name
		}
		r.changes = append(r.changes, Change{Shape: Shape{Op: op}, Statement: st})
	}
	// MySQL 8 logs CREATE TABLE ... SELECT with no BEGIN, and its rows follow.
	r.explicit = r.explicit || bytes.HasSuffix(q.text, []byte(" START TRANSACTION")) && bytes.HasPrefix(q.text, []byte("CREATE TABLE "))
	if !r.explicit {
		r.end(Committed)
	}
	return nil
}

// control handles the statements that open and close a transaction. The server spells these itself.
func (r *Reader) control(text []byte) bool {
	switch string(text) {
	case "BEGIN":
		r.explicit = true
	case "COMMIT":
		r.end(Committed)
	case "ROLLBACK":
		r.end(RolledBack)
	default:
		rest, isXA := bytes.CutPrefix(text, []byte("XA "))
		if isXA {
			r.xa(string(rest))
		}
		return isXA
	}
	return true
}

func (r *Reader) xa(text string) {
	verb, xid, _ := strings.Cut(text, " ")
	r.current.XID = strings.ToLower(xid)
	switch verb {
	case "COMMIT":
		r.end(XACommitted)
	case "ROLLBACK":
		r.end(XARolledBack)
	default:
		r.explicit = true
	}
}

// rowsLayout describes one of the event types that carry rows.
type rowsLayout struct {
	op                                    Op
	known, extra, compressed, partialJSON bool
}

var rowsLayouts = [256]rowsLayout{
	replication.WRITE_ROWS_EVENTv1:                      {known: true, op: Insert},
	replication.UPDATE_ROWS_EVENTv1:                     {known: true, op: Update},
	replication.DELETE_ROWS_EVENTv1:                     {known: true, op: Delete},
	replication.WRITE_ROWS_EVENTv2:                      {known: true, op: Insert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {known: true, op: Update, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {known: true, op: Delete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {known: true, op: Update, extra: true, partialJSON: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {known: true, op: Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {known: true, op: Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {known: true, op: Delete, compressed: true},
}

func (r *Reader) rows(e event, layout rowsLayout) (err error) {
	c := cursor{rest: e.body()}
	change := Change{Table: r.tables.table(c.uint(6)), Shape: Shape{Op: layout.op, PartialJSON: layout.partialJSON}, Settings: r.settings}
	flags := RowFlags(c.uint(2))
	change.Flags = flags & keptFlags
	if layout.extra {
		c.bytes(int(c.uint(2)) - 2)
	}
	width := c.packed()
	switch t := change.Table; {
	case t == nil && width == 0 && !c.short:
		return nil // it only ends a statement
	case t == nil || width != uint64(len(t.Columns)):
		return errRows
	case t.unreadable != "":
		r.changes = append(r.changes, Change{Shape: Shape{Op: Unsupported}, Table: t, Statement: &Statement{Text: "rows whose " + t.unreadable}})
		return nil
	}
	if change.Op != Insert {
		change.Before = c.columns(int(width))
	}
	if change.Op != Delete {
		change.After = c.columns(int(width))
	}
	if c.short {
		return errShort
	}
	if r.format.mariaDB && change.Op == Update && change.After != AllColumns {
		change.Cause = r.annotation.cause(change.Table)
	}
	if flags&endOfStatement != 0 {
		r.annotation.reset(nil)
	}
	if layout.compressed {
		change.Data, err = Inflate(c.rest)
		r.current.Size += len(change.Data) - len(c.rest)
		r.arena.outgrow()
	} else {
		change.Data = r.arena.bytes(c.rest)
	}
	if err == nil {
		err = change.countRows()
	}
	r.current.Rows += change.Count
	r.changes = append(r.changes, change)
	return err
}

func (c *cursor) columns(width int) Columns {
	bitmap := c.bytes(bitmapSize(width))
	if c.short {
		return AllColumns
	}
	return ColumnsOf(bitmap, width)
}
