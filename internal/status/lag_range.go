package status

import "github.com/truelag/truelag/internal/reading"

// A lag is shown as a range if its uncertainty is above both of these. Whole-second clocks alone give a little over 2 s.
const (
	wideUncertainty reading.Seconds = 2.5
	wideShare       reading.Seconds = 0.25
)

// KnownLagText is a known lag for people. It is a range, such as 1.2s–17.3s, if one figure would claim too much.
func (r *Replica) KnownLagText() string {
	lag, uncertainty := r.Lag.Value, r.Uncertainty.Value
	if lag == 0 || uncertainty <= max(wideUncertainty, wideShare*lag) {
		return lag.String()
	}
	least, most := max(r.Floor.Value, lag-uncertainty), r.Ceiling.Value
	if least <= 0 {
		return "≤" + most.String()
	}
	return least.String() + "–" + most.String()
}
