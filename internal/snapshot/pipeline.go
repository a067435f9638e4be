package snapshot

// Pipeline is the state and the gauges of one pipeline. Its lag is in its Replica.
type Pipeline struct {
	Name string `json:"name"`
}
