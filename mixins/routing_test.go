package mixins_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

func TestSeveritiesReachTheirReceivers(t *testing.T) {
	for severity, receiver := range map[string]string{"critical": "page", "warning": "ticket", "info": "info", "none": "discard"} {
		lab.Output(t, lab.Command(t, "amtool", "config", "routes", "test", "--config.file=generated/alertmanager.yaml",
			"--verify.receivers=truelag-"+receiver, "alertname=TruelagAny", "severity="+severity))
	}
}

// replica is one that is a minute behind.
type replica struct{ name, channel, source, state, cause string }

func (r replica) expose(w io.Writer, topology string) {
	id := fmt.Sprintf("topology=%q,server=%q,channel=%q", topology, r.name, r.channel)
	fmt.Fprintf(w, "truelag_excess_lag_seconds{%s} 60\n", id)
	fmt.Fprintf(w, "truelag_replica_state{%s,state=%q} 1\n", id, r.state)
	fmt.Fprintf(w, "truelag_lag_cause{%s,cause=%q} 1\n", id, r.cause)
	fmt.Fprintf(w, "truelag_replica_info{%s,source=%q} 1\n", id, r.source)
}

func twenty(source, state, cause string) (children []replica) {
	for i := range 20 {
		children = append(children, replica{fmt.Sprint(source, "-", i), "", source, state, cause})
	}
	return children
}

// Fleets too large for the lab are played as metrics, through a real Prometheus and Alertmanager.
func TestOneIncidentPagesOnce(t *testing.T) {
	t.Parallel()
	var sharedLink []string
	for _, r := range twenty("origin", "", "") {
		sharedLink = append(sharedLink, "LagHigh "+r.name)
	}
	incidents := map[string]struct {
		replicas []replica
		page     []string
	}{
		"stalled intermediate": {
			append(twenty("middle", "stalled", "upstream"),
				replica{"middle", "", "origin", "stalled", "lock_wait"},
				replica{"grandchild", "", "middle-0", "stalled", "upstream"}),
			[]string{"ReplicationStalled middle"},
		},
		"a child with a fault of its own": {
			[]replica{{"middle", "", "origin", "falling_behind", "slow_apply"}, {"child", "", "middle", "stopped", "apply_error"}},
			[]string{"LagHigh middle", "ReplicationStopped child"},
		},
		"a source with no page": {[]replica{{"child", "", "middle", "falling_behind", "upstream"}}, []string{"LagHigh child"}},
		"stopped and lagging":   {[]replica{{"db2", "", "origin", "stopped", "thread_stopped"}}, []string{"ReplicationStopped db2"}},
		"two channels": {
			[]replica{{"db2", "eu", "a", "stopped", "thread_stopped"}, {"db2", "us", "b", "falling_behind", "slow_receive"}},
			[]string{"ReplicationStopped db2 eu", "LagHigh db2 us"},
		},
		"failed pipeline": {[]replica{{"dw", "", "origin", "stopped", "apply_error"}}, []string{"PipelineFailed dw"}},
		"shared link":     {twenty("origin", "falling_behind", "slow_receive"), sharedLink},
	}
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for topology, incident := range incidents {
			for _, r := range incident.replicas {
				r.expose(w, topology)
			}
		}
		fmt.Fprintln(w, `truelag_pipeline_state{topology="failed pipeline",pipeline="dw",state="failed"} 1`)
		fmt.Fprintln(w, `truelag_errant_transactions{topology="last",server="db2"} 1`)
	}))
	t.Cleanup(exporter.Close)
	prometheus := lab.StartPrometheus(t, exporter.Listener.Addr().String())

	// This warning has the longest wait, so once it is here every second page would have come too.
	lab.Wait(t, "the last notification", func() bool {
		return slices.ContainsFunc(prometheus.Notifications(), func(n lab.Notification) bool { return n.Group["topology"] == "last" })
	})
	for topology, incident := range incidents {
		t.Run(topology, func(t *testing.T) {
			pages := prometheus.Pages(topology)
			require.Len(t, pages, 1)
			var got []string
			for _, alert := range pages[0].Alerts {
				l := alert.Labels
				got = append(got, strings.TrimSpace(strings.TrimPrefix(l["alertname"], "Truelag")+" "+l["server"]+" "+l["channel"]))
			}
			assert.ElementsMatch(t, incident.page, got)
		})
	}
}
