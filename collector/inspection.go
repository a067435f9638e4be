package collector

import (
	"strconv"

	"github.com/truelag/truelag/internal/status"
)

var (
	parallelism             = perServer.gauge("binlog_parallelism", "The speed-up that this many workers could reach on the origin's last minute of binlog.", "workers")
	hottestShare            = perServer.gauge("binlog_hottest_row_ratio", "The hottest row's share of the row changes in the origin's last minute of binlog.")
	largestTransactionRows  = perServer.gauge("binlog_largest_transaction_rows", "The most row changes in one transaction, in the last minute or two.")
	largestTransactionBytes = perServer.gauge("binlog_largest_transaction_bytes", "The most binlog of one transaction, in the last minute or two.")
)

func collectInspection(out emitter, i *status.Inspection) {
	workload, ok := i.Workload.Get()
	if !ok {
		return
	}
	for _, s := range workload.Speedups {
		out.send(parallelism, s.Factor, strconv.Itoa(s.Workers))
	}
	out.send(hottestShare, workload.HottestShare)
	out.send(largestTransactionRows, float64(i.MaxRows))
	out.send(largestTransactionBytes, float64(i.MaxBytes))
}
