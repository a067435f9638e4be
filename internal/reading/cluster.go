package reading

// Galera is what a node says of itself and of its cluster.
type Galera struct {
	// ClusterUUID names the history that LastCommitted is a place in. It is empty until the node has joined a cluster.
	ClusterUUID   string      `json:"cluster_uuid"`
	NodeID        string      `json:"-"`
	ViewID        uint64      `json:"-"` // This changes whenever a node joins or leaves.
	Size          uint64      `json:"cluster_size"`
	Primary       bool        `json:"primary"` // The node is in the primary component.
	Ready         bool        `json:"ready"`   // The node accepts queries.
	State         GaleraState `json:"state"`
	LastCommitted uint64      `json:"last_committed"`
	ReceiveQueue  uint64      `json:"receive_queue"` // It leaves out what the appliers have in hand, so 0 proves nothing.

	PausesCluster bool    `json:"pauses_cluster"` // The node is asking the others to stop writing.
	PausesSent    uint64  `json:"flow_control_sent"`
	Paused        Seconds `json:"flow_control_paused_seconds"` // Writes have been paused for this long in all, whichever node asked.
}

// IsServing reports whether the node's position is one in the cluster's present history.
func (g *Galera) IsServing() bool { return g.Primary && g.Ready && g.ClusterUUID != "" }

// GaleraState is wsrep_local_state.
type GaleraState uint8

// These are the states, with Galera's own numbers.
const (
	GaleraInitialized GaleraState = iota
	GaleraJoining
	GaleraDesynced // The node is a donor, or has left flow control for another reason.
	GaleraJoined
	GaleraSynced
)

var galeraStateNames = Names[GaleraState]{"initialized", "joining", "desynced", "joined", "synced"}

func (s GaleraState) String() string                   { return galeraStateNames[s] }
func (s GaleraState) MarshalText() ([]byte, error)     { return []byte(s.String()), nil }
func (s *GaleraState) UnmarshalText(text []byte) error { return galeraStateNames.Parse(text, s) }

// Aurora is what an instance says of itself and of its cluster.
type Aurora struct {
	Instance string // This is its aurora_server_id.
	Writer   string // This is the aurora_server_id of its cluster's writer. It is empty if that is not known.

	Lag     Maybe[Seconds] // Aurora measured this for a reader.
	Age     Seconds        // It did so this long before the reading.
	Failure string         // This says why a reader has no Lag.
}

// IsWriter reports whether the instance takes its cluster's writes.
func (a *Aurora) IsWriter() bool { return a.Writer != "" && a.Writer == a.Instance }

// InCluster reports whether the server replicates without channels, as part of a Galera or Aurora cluster.
func (r *Reading) InCluster() bool { return r.Galera != nil || r.Aurora != nil }

// SemiSync is the state of a source that has semi-synchronous replication switched on.
type SemiSync struct {
	Active    bool   `json:"active"`    // Commits wait for a replica. If false, the source has fallen back to asynchronous.
	Replicas  uint64 `json:"replicas"`  // This many connected replicas acknowledge.
	Fallbacks uint64 `json:"fallbacks"` // The source has fallen back this often.
	// Unacknowledged counts the commits that no replica acknowledged.
	Unacknowledged uint64 `json:"unacknowledged_transactions"`
}
