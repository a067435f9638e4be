// Package apply is the last stage of a pipeline. It takes transactions from the queue, and commits them on the target
// in the source's order, each together with the checkpoint.
//
// # Who does what
//
//	queue -> planner -> jobs -> workers -> target
//	            |                  |
//	            +-- commit order --+-- watchdog
//
// The planner (planner.go) is one goroutine. It cuts the queue into jobs, and adds them to the commit order.
// A job (job.go) becomes one transaction on the target. Each worker (worker.go) has one connection, and takes one job at a time.
// The watchdog (watchdog.go) holds the planner back while the target is busy, and breaks deadlocks between jobs.
// An Applier wires these for one run. State holds what outlives a run, which includes the operator's Controls.
//
// # Commit order
//
// Only the oldest open job, the first, may commit, so the target is always a past state of the source.
// The others need not be idle. Package batch splits a job's rows into early rows, which no earlier open job touches,
// and late rows. A worker writes the early rows at once, and waits until its job is first. It then moves the checkpoint,
// writes the late rows and commits.
//
// Early rows can still lock what the first job needs, as when two keys are equal only under a collation.
// The first job then preempts the later ones: they roll back, and write again in their turn.
// An error stops the pipeline only if the first job gets it with no other job holding locks, and with its rows in source order.
// Package commitorder has the states and their rules.
//
// # Kinds of job
//
// A batch is many whole transactions that hold only rows. It is planned in plan_batch.go, and written in write_batch.go.
//
// A stream is one transaction that is passed to its worker in steps. It is planned in plan_stream.go, and written in
// write_stream.go. Large transactions are streams, and so are those with DDL (ddl.go), XA (xa.go) or a rollback in them.
//
// # Adding a kind of job
//
// A new kind of binlog event seldom needs a new kind of job: add a case to streamPlanner.planNonRows.
// Otherwise write a type that implements jobContent, and have planner.dispatch choose it. To plan it, do as planBatch does:
//
//  1. Make a job with that content, and set its first and transactions.
//  2. Call batches.Begin, which must count every job, and tracker.Pass for each source transaction.
//  3. Set the job's after to the tracker's position, and fill in its tally.
//  4. Call order.Add, and only then queue.Take. Keep the cost that Take returns.
//  5. Send the job on planner.jobs.
//
// Its write method does as batchJob.write does:
//
//  1. Defer queue.Release of that cost.
//  2. Queue BEGIN on the worker's connection before the first write.
//  3. Write before the job's turn only if order.StartEarly allows it.
//  4. Call order.AwaitTurn. On ErrPreempted, or if an early write was refused, call worker.rollBackEarly and wait again.
//  5. Have the tables that it writes checked, by worker.checkAtCommit or worker.writeAndCheck.
//  6. Call worker.commit with the job's after and tally. The worker then takes the job out of the order.
package apply
