package status

// Discovery is the outcome of a topology's latest search for servers. Without `discover`, only Unwatched is filled in.
type Discovery struct {
	Refreshes uint64 `json:"refreshes"`
	// Incomplete says why servers may be missing that have never been watched. Nothing then proves that the topology is healthy.
	Incomplete string            `json:"incomplete,omitempty"`
	Mechanisms []MechanismStatus `json:"mechanisms,omitempty"`
	Unwatched  []Unwatched       `json:"unwatched,omitempty"`
}

// Mechanism is a way of finding servers.
type Mechanism string

// The mechanisms. Each is named like its key in the config.
const (
	ByFiles       Mechanism = "files"
	ByDNS         Mechanism = "dns"
	ByReplication Mechanism = "replication"
)

// MechanismStatus says how one configured mechanism is doing.
type MechanismStatus struct {
	Mechanism Mechanism `json:"mechanism"`
	Servers   int       `json:"servers"`          // the servers that are watched because of it
	Errors    []string  `json:"errors,omitempty"` // those of the latest refresh
	Failures  uint64    `json:"failures"`         // the refreshes that had an error
}

// Errors returns the errors of all mechanisms.
func (d Discovery) Errors() []string {
	var all []string
	for _, m := range d.Mechanisms {
		all = append(all, m.Errors...)
	}
	return all
}

// Unwatched is a server that truelag has heard of, and does not read.
type Unwatched struct {
	Address string          `json:"address,omitempty"` // empty if it is not known for sure
	Reason  UnwatchedReason `json:"reason"`
	What    string          `json:"what"` // names the server, and says why it is not read
	Fix     string          `json:"fix"`
}

// UnwatchedReason says why a server is not read.
type UnwatchedReason string

// The reasons.
const (
	NotListed   UnwatchedReason = "not_listed"  // it is a replica, and the topology does not walk replication
	NotAllowed  UnwatchedReason = "not_allowed" // its address is outside `allow`
	Unreachable UnwatchedReason = "unreachable" // no login found it, or its address is not known
	OverLimit   UnwatchedReason = "over_limit"  // the process has as many servers as it can take
)

// AllUnwatchedReasons lists every UnwatchedReason.
var AllUnwatchedReasons = [...]UnwatchedReason{NotListed, NotAllowed, Unreachable, OverLimit}
