// Package copier copies the rows that a source already has, while the pipeline follows its binlog.
// Read the comment of package copyplan first: it says why the result is exact.
//
// # The life of a copy
//
//  1. A copy is ordered (order.go). The order is stored with the checkpoint, as a Progress (progress.go, store.go).
//     It holds the definitions that the source had at that checkpoint, and the tables to fill.
//  2. Each run of the pipeline first calls Copier.Prepare (prepare.go). That drops, creates and empties what the Progress says.
//  3. Copier.Run (copier.go) then works in rounds, beside the stream, until nothing is left.
//
// # A round
//
//  1. It chooses some tables, and reads their definitions (round.go).
//  2. It holds the stream, opens a snapshot for each loader, and steps the stream to just past them (snapshots.go).
//  3. The stream goes on, up to the first transaction that touches those tables (gate.go).
//  4. The loaders copy ranges for a few seconds (load.go). Each range commits together with its progress.
//
// A large table is loaded without its plain indexes, which are built afterwards (indexes.go).
//
// # The stream's side
//
// The Copier is also the apply.Copy of the planner. It cuts rows down to the copied ranges (stream.go),
// and has the progress follow DDL (ddl.go). Where it cannot, the table starts again: it is marked stale, and the run ends.
package copier
