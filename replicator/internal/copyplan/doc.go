// Package copyplan decides what a copy does, and does no I/O. Package copier carries it out.
//
// One rule holds throughout a copy:
//
//	A table on the target holds exactly those rows of the source, as of the checkpoint, whose keys lie in its copied ranges.
//
// Two things change the target, and each keeps the rule.
//
// The stream moves the checkpoint. Restrict cuts its changes down to the copied ranges (restrict.go).
// An update that moves a key into them becomes an insert, and one that moves a key out becomes a delete.
//
// A load adds a range (ranges.go). Its rows come from a snapshot of the source, which is a little older than the checkpoint.
// MySQL does not say by how much. So the load takes each row that the last few transactions have touched from the binlog,
// and only the other rows from the snapshot (patch.go).
//
// Since the target's rows are a subset of a real state of the source, they cannot collide in a unique key.
// Cascades are the one kind of change that the binlog does not hold. The target repeats them, so a parent is copied
// before its children (cascades.go).
package copyplan
