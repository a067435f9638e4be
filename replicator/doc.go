// Package replicator copies a source's transactions to a target, exactly once. The target is always
// a real past state of the source, or the pipeline has stopped and says why.
//
// This package wires the stages together, keeps them running, and serves the operator's commands.
// The stages are packages under internal/. A transaction passes through them in this order:
//
//  1. source reads the binlog from whichever server is the source, and proves that its history is the checkpoint's.
//  2. relay, if it is configured, keeps that binlog on local disk until it has been applied.
//  3. loop stops the pipeline if a transaction has come from the target.
//  4. queue holds a bounded number of transactions between the reader and the applier.
//  5. apply takes them in order, gives batches to its workers, and commits them in the source's order.
//     commitorder is the state machine for that order. apply drives the remaining stages.
//  6. rules says whether a table is replicated, where it goes, and which of its changes are skipped.
//  7. schema checks that the target's table can take the source's rows.
//  8. batch compacts the row changes, and finds which of them depend on each other.
//  9. writer turns them into row events or SQL, and target sends those to the server.
//  10. checkpoint records the new position in the same transaction, and lets only one instance do so.
//
// DDL takes another way after stage 5: ddl parses it, rules decides what it means on the target, ddlexec runs it,
// and inventory records which objects the source then has.
//
// A copy runs beside these stages. copier loads the source's existing rows, and apply asks it which changes the target must get.
// copyplan decides for it, rowimage reads its rows, and objects creates its tables.
//
// The other packages serve these stages or the commands. dump reads a dump's position, for the first checkpoint.
// verify compares the two servers, with the help of grants, spelling, chunk and snapshot. meter counts and times the stages,
// and fault tells the errors that are retried from those that stop the pipeline.
package replicator
