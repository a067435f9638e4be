package binlog

// logicalClock turns either flavour's logical clock into Transaction.Slack.
type logicalClock struct {
	sinceReset int64 // This counts the transactions since the last reset. No slack can reach further back.
	sequence   int64
	domain     uint32
	commitID   uint64
}

// reset makes everything so far a dependency of all that follows. That is needed at each file, where the numbers restart.
func (c *logicalClock) reset() { *c = logicalClock{} }

// mysqlSlack applies MySQL's rule: a transaction depends on all up to its last_committed.
func (c *logicalClock) mysqlSlack(lastCommitted, sequence int64) (slack int64) {
	if sequence == 0 || sequence != c.sequence+1 {
		c.reset()
	}
	slack = max(0, min(sequence-lastCommitted-1, c.sinceReset))
	if sequence != 0 {
		c.sinceReset++
		c.sequence = sequence
	}
	return slack
}

// mariaDBSlack applies MariaDB's rule: transactions that committed together are independent.
func (c *logicalClock) mariaDBSlack(domain uint32, commitID uint64) (slack int64) {
	if commitID == 0 || commitID != c.commitID || domain != c.domain {
		*c = logicalClock{domain: domain, commitID: commitID}
	}
	c.sinceReset++
	return c.sinceReset - 1
}
