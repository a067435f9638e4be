package loop

import (
	"context"
	"net"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/checkpoint"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Target is all that a pipeline's target can be recognised by.
type Target struct {
	server.Info
	mark      string
	addresses []string // the one in the config, and the one that the server gives itself
}

// Identify asks a target what it can be recognised by.
func Identify(ctx context.Context, to *target.Server) (Target, error) {
	mark, ownAddress, err := describe(ctx, to.DB)
	return Target{Info: to.Info, mark: mark, addresses: []string{to.Name, ownAddress}}, err
}

// CheckChannels returns a Stop if the source is a running replica of the target.
// What the account cannot see, or the source does not answer, is left to the Guard.
func (t Target) CheckChannels(ctx context.Context, source server.Querier, info server.Info) error {
	channels, _ := server.Query(ctx, source, info.ReplicaStatusSQL())
	for _, channel := range channels {
		running := channel.Text("replica_io_running") == "Yes" || channel.Text("replica_sql_running") == "Yes"
		if running && t.isSourceOf(channel) {
			return fault.Stopf("run STOP REPLICA on the source, then resume; or take this pipeline out of the config",
				"replication forms a loop: the source is a replica of the target")
		}
	}
	return nil
}

func (t Target) isSourceOf(channel server.Row) bool {
	if channel.Uint("source_server_id") != uint64(t.ServerID) {
		return false
	}
	if t.UUID != "" {
		return channel.Text("source_uuid") == t.UUID
	}
	address := net.JoinHostPort(channel.Text("source_host"), channel.Text("source_port"))
	return slices.ContainsFunc(t.addresses, func(own string) bool { return strings.EqualFold(own, address) })
}

// CheckPipelines returns a Stop if another pipeline is bringing the target's changes to the source.
// It lets the newer of the two stop before it writes anything. Without the grant to see that, the Guard stops one of them later.
func (t Target) CheckPipelines(ctx context.Context, source server.Querier) error {
	others, _ := server.Query(ctx, source, "SELECT pipeline, via FROM truelag.checkpoint JOIN truelag.history USING (pipeline) WHERE NOT paused")
	for _, other := range others {
		if !slices.Contains(marksIn([]byte(other.Text("via"))), t.mark) {
			continue
		}
		name := other.Text("pipeline")
		owned, _ := checkpoint.IsOwned(ctx, source, name)
		if owned {
			return fault.Stopf("pause that pipeline or take it out of its config, then resume this one",
				"replication forms a loop: pipeline %.100q brings the target's changes to the source", name)
		}
	}
	return nil
}
