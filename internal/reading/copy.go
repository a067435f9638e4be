package reading

// Copy is what a pipeline reports of a copy that is not whole yet. The counts include the work of earlier runs.
type Copy struct {
	Step CopyStep `json:"step"`

	Tables     int `json:"tables"`
	TablesDone int `json:"tables_done"`
	// Active names the tables that are being worked on, each as DATABASE.TABLE.
	Active []string `json:"active_tables,omitempty"`

	// Rows is how many rows have been written to the target. It falls when a transaction is rolled back.
	Rows uint64 `json:"rows"`
	// EstimatedRows is how many the copy will have in the end. It comes from the source's statistics, so Rows may pass it.
	EstimatedRows uint64 `json:"estimated_rows"`
	// IndexBuilds is how many statements are building indexes on the target now. They may take hours, and add no row.
	IndexBuilds int `json:"index_builds"`
}

// CopyStep is the part of the work that a copy has reached.
type CopyStep string

// These are the steps, in order.
const (
	CreatingTables  CopyStep = "creating_tables"
	CopyingRows     CopyStep = "copying_rows"
	BuildingIndexes CopyStep = "building_indexes" // No row is left to copy.
	CreatingObjects CopyStep = "creating_objects" // These are views, routines, triggers and events.
)
