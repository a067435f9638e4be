package binlog

// rowsLayout describes one of the event types that carry rows.
type rowsLayout struct {
	op                                            Op
	isRows, hasExtraData, compressed, partialJSON bool
}

var rowsLayouts = [256]rowsLayout{
	writeRowsEventV1:                 {isRows: true, op: Insert},
	updateRowsEventV1:                {isRows: true, op: Update},
	deleteRowsEventV1:                {isRows: true, op: Delete},
	writeRowsEventV2:                 {isRows: true, op: Insert, hasExtraData: true},
	updateRowsEventV2:                {isRows: true, op: Update, hasExtraData: true},
	deleteRowsEventV2:                {isRows: true, op: Delete, hasExtraData: true},
	partialUpdateRowsEvent:           {isRows: true, op: Update, hasExtraData: true, partialJSON: true},
	mariaDBCompressedWriteRowsEvent:  {isRows: true, op: Insert, compressed: true},
	mariaDBCompressedUpdateRowsEvent: {isRows: true, op: Update, compressed: true},
	mariaDBCompressedDeleteRowsEvent: {isRows: true, op: Delete, compressed: true},
}

func (r *Reader) handleRows(e event, layout rowsLayout) (err error) {
	c := cursor{rest: e.body()}
	change := Change{Table: r.tables.table(c.uint(tableIDSize)), Shape: Shape{Op: layout.op, PartialJSON: layout.partialJSON}, Settings: r.settings}
	flags := RowFlags(c.uint(2))
	change.Flags = flags & keptFlags
	if layout.hasExtraData {
		c.bytes(int(c.uint(2)) - 2) // The length of the extra data counts its own two bytes.
	}
	width := c.packed()
	t := change.Table
	switch {
	case t == nil && width == 0 && !c.truncated:
		return nil // This event only ends a statement.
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
	if c.truncated {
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
		r.arena.dropStructBlocks()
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
	if c.truncated {
		return AllColumns
	}
	return ColumnsOf(bitmap, width)
}
