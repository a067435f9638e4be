package doctor

// isCutOff reports whether the source has purged binlog that the replica needs.
func (c replicaContext) isCutOff() bool { return c.NeedsPurged && !c.isRefusedForUnsent() }

func (c replicaContext) purgedBinlog() []Finding {
	advice := "Starting it will fail. Point it at a server that still has the binlog, or rebuild it from a fresh backup."
	if _, isPipeline := c.pipelines[c.Server]; isPipeline {
		advice = "Resuming it will fail. Set its `source` to a server that still has the binlog, or rebuild its target from a fresh copy."
	}
	// Without GTIDs, nothing tells whether the purged files held a transaction that it lacks.
	mayLackNothing := c.Behind.Value == 0
	advice += formatIf(mayLackNothing, " If it goes by file and offset, and you are sure that it had every transaction of the purged files, "+
		"it can go on from the start of the oldest file on %s.", c.sourceName())
	return oneFinding(Critical, "binlog_headroom", "its source has purged a binlog that it still needs", advice, c.lagEvidence())
}

func (c replicaContext) threadStoppedAdvice() string {
	if c.isCutOff() {
		return c.sourceName() + " no longer has the binlog that it needs. Rebuild it, or point it at a server that has that binlog."
	}
	return "Unless a backup or maintenance is under way, run " + c.statement("START %s") + "."
}

func (p pipelineContext) pausedAdvice() string {
	if p.isCutOff() {
		return p.sourceName() + " no longer has the binlog that it needs. Rebuild its target, or set its `source` to a server that has that binlog."
	}
	return "Run `truelag pipeline resume " + p.run.Name + "`."
}
