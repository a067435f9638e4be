package define

import (
	"fmt"

	"github.com/truelag/truelag/replicator/fault"
	"github.com/truelag/truelag/replicator/target"
)

func refusal(job Job, to *target.Server, err error) error {
	if !fault.IsRefusal(err) || fault.AsStop(err) != nil {
		return err
	}
	stop := fault.Stopf("remove the cause on the target and resume; or make the change there by hand, then skip this transaction",
		"the target refused the DDL: %w", err)
	if fault.IsDenial(err) {
		stop.Fix = fmt.Sprintf("grant that to %s on the target, then resume", to.Account)
	}
	if refs := job.Statement.Refs; len(refs) > 0 {
		return stop.On(refs[0].Name)
	}
	return stop
}
