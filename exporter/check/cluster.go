package check

import (
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/lag"
)

// checkCluster takes a member's status against its cluster. One reading dates no lag, so only a fault is a warning.
func (s *serverChecker) checkCluster(v lag.ChannelStatus) {
	galera := s.reading.Galera
	isFault := v.Cause == lag.CauseNonPrimary || v.Cause == lag.CauseDetached || v.Cause == lag.CauseDiverged
	switch {
	case isFault || (galera == nil && !v.Hop.Known):
		what, fix, _ := strings.Cut(v.Reason, "; ")
		s.Warn("its lag is unknown: "+what, fix)
	case galera != nil:
		s.Pass(fmt.Sprintf("is in a Galera cluster of %d, in state %v", galera.Size, galera.State))
	default:
		s.Pass("is in an Aurora cluster")
	}
}
