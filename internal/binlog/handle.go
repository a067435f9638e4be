package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// handle acts on one event. An event whose type is not named here or in handleContent is reported as Unsupported,
// and is never skipped in silence.
func (r *Reader) handle(e event) (err error) {
	switch e.kind() {
	case rotateEvent:
		return r.handleRotate(e)
	case previousGTIDsEvent, mariaDBGTIDListEvent:
		r.previousGTIDs = bytes.Clone(e)
		r.reportIdle()
		return nil
	case formatDescriptionEvent, stopEvent, heartbeatEvent,
		heartbeatEventV2, mariaDBCheckpointEvent:
		r.reportIdle()
		return nil
	case mariaDBStartEncryptionEvent:
		if e.flags()&flagIgnorable == 0 {
			return errEncrypted
		}
		return nil // The server has decrypted what follows.
	case transactionPayloadEvent:
		return r.payload.open(e.body())
	case gtidEvent, anonymousGTIDEvent, taggedGTIDEvent, mariaDBGTIDEvent:
		err = r.handleGTID(e)
	case queryEvent, mariaDBCompressedQueryEvent:
		err = r.handleQuery(e)
	default:
		if !r.open && e.flags()&flagIgnorable != 0 {
			r.reportIdle()
			return nil
		}
		err = r.handleContent(e)
	}
	r.count(e)
	return err
}

// ErrMidTransaction says that reading began inside a transaction.
var ErrMidTransaction = errors.New("the position is not at the start of a transaction")

// handleContent handles the events that belong inside a transaction.
func (r *Reader) handleContent(e event) error {
	kind := e.kind()
	layout := rowsLayouts[kind]
	isRows := layout.isRows
	if !r.open && (isRows || kind == tableMapEvent || kind == xidEvent) {
		return ErrMidTransaction
	}
	r.current.Timestamp = e.timestamp()
	if r.SkipRows && (isRows || kind == tableMapEvent) {
		return nil
	}
	if isRows {
		return r.handleRows(e, layout)
	}
	switch kind {
	case tableMapEvent:
		r.annotation.maps++
		return r.tables.add(e.body(), r.format.mariaDB)
	case xidEvent:
		r.end(Committed)
	case xaPrepareEvent:
		onePhase := bytes.HasPrefix(e.body(), []byte{1})
		if onePhase {
			r.end(Committed)
		} else {
			r.end(XAPrepared)
		}
	case mariaDBAnnotateRowsEvent:
		r.annotation.reset(e.body())
	case rowsQueryEvent, ignorableEvent,
		viewChangeEvent, transactionContextEvent,
		intVarEvent, randEvent, beginLoadQueryEvent, appendBlockEvent:
		// These events are notes, or they prepare a logged statement, which is itself reported.
	default:
		r.reportUnsupported(e)
	}
	return nil
}

func (r *Reader) reportUnsupported(e event) {
	what := fmt.Sprintf("an event of type %d, which truelag does not know", e.kind())
	switch e.kind() {
	case incidentEvent:
		what = "an incident: the source says that changes are missing from its binlog"
	case userVarEvent, executeLoadQueryEvent:
		what = "a change in statement format (binlog_format is not ROW)"
	default:
		if e.flags()&flagIgnorable != 0 {
			return
		}
	}
	// Outside a transaction, the event becomes a transaction of its own.
	alone := !r.open || (e.kind() == incidentEvent && !r.explicit)
	r.beginWithoutGTID(e)
	r.changes = append(r.changes, Change{Shape: Shape{Op: Unsupported}, Statement: &Statement{Text: what}})
	if alone {
		r.end(Committed)
	}
}

func (r *Reader) handleRotate(e event) error {
	c := cursor{rest: e.body()}
	r.at.Offset = c.uint(8)
	r.at.Name = string(c.rest)
	r.reportIdle()
	return c.err()
}

func (r *Reader) handleQuery(e event) error {
	q, err := parseQuery(e.body())
	if err == nil && e.kind() == mariaDBCompressedQueryEvent {
		q.text, err = Inflate(q.text)
	}
	if err != nil {
		return err
	}
	r.beginWithoutGTID(e)
	r.current.Timestamp = e.timestamp() + q.seconds
	if string(q.text) == "BEGIN" {
		r.settings = r.settingsCache.parse(q.vars, r.format.mariaDB)
	}
	if r.handleControl(q.text) {
		return nil
	}
	st := q.statement(e.timestamp(), r.format.mariaDB)
	if st != nil {
		st.ThreadSpecific = e.flags()&flagThreadSpecific != 0
		var op Op
		op, st.Text = classifyStatement(st.Text)
		r.changes = append(r.changes, Change{Shape: Shape{Op: op}, Statement: st})
	}
	// MySQL 8 logs CREATE TABLE ... SELECT with no BEGIN, and its rows follow.
	if bytes.HasSuffix(q.text, []byte(" START TRANSACTION")) && bytes.HasPrefix(q.text, []byte("CREATE TABLE ")) {
		r.explicit = true
	}
	if st != nil && st.isGeneratedCreate(r.explicit) {
		st.relabelAsUTF8()
	}
	if !r.explicit {
		r.end(Committed)
	}
	return nil
}

// isGeneratedCreate reports whether a statement is the definition that a server logs for a CREATE ... SELECT.
//
// Most servers log that inside a transaction. MySQL before 8.0.21 logs it alone, but without the list of databases
// that it gives every CREATE TABLE of a client's.
func (st *Statement) isGeneratedCreate(inTransaction bool) bool {
	isMarked := inTransaction || !st.Session.MariaDB && !st.listsDatabases
	isCreate := strings.HasPrefix(st.Text, "CREATE TABLE ") || strings.HasPrefix(st.Text, "CREATE OR REPLACE TABLE ")
	return isMarked && isCreate && strings.Contains(st.Text, " (\n  ")
}

// relabelAsUTF8 corrects the character sets of a statement that the server wrote itself.
// The server writes such text in UTF-8, but logs it with the character sets of the client's session.
func (st *Statement) relabelAsUTF8() {
	const utf8mb4GeneralCI = 45
	if strings.ContainsFunc(st.Text, func(r rune) bool { return r > unicode.MaxASCII }) {
		st.Session.ClientCollation = utf8mb4GeneralCI
		st.Session.ConnectionCollation = utf8mb4GeneralCI
	}
}

// classifyStatement returns the kind of a statement, and its text. For a savepoint, that is only the savepoint's name.
func classifyStatement(text string) (Op, string) {
	if name, ok := strings.CutPrefix(text, "SAVEPOINT "); ok {
		return Savepoint, name
	}
	if name, ok := strings.CutPrefix(text, "ROLLBACK TO "); ok {
		return RollbackTo, name
	}
	return Query, text
}

// handleControl handles the statements that open and close a transaction, and reports whether text is one.
// The server writes these itself, so their case and spacing are fixed.
func (r *Reader) handleControl(text []byte) bool {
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
			r.handleXA(string(rest))
		}
		return isXA
	}
	return true
}

func (r *Reader) handleXA(text string) {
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
