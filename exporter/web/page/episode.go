package page

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

const maxRelatedEpisodes = 50

// episodeView is the page of one episode.
type episodeView struct {
	*status.Episode
	Summary         eventRow
	Began, Ended    string
	ServerLink      address
	Charts          []chart
	Explanation     string
	BinlogCommand   string
	Related         shortList[eventRow] // the other episodes of its event
	IsShownByMinute bool
}

// explanations say what each cause, anomaly and outage means, by the names that status.Episode.What returns.
var explanations = map[string]string{
	"outage":           "The server did not answer truelag.",
	"slow_receive":     "The binlog arrived more slowly than the source wrote it. The network or the source was the limit.",
	"silent_link":      "The connection to the source was open, but nothing arrived.",
	"connection_error": "The receiver could not fetch from its source.",
	"slow_apply":       "Transactions arrived in time, but were applied more slowly than the source wrote them.",
	"lock_wait":        "The applier waited for a lock that another session held.",
	"big_transaction":  "One big transaction held up all that followed it.",
	"ddl":              "The applier ran a schema change, and all that followed had to wait.",
	"apply_error":      "The applier met an error.",
	"thread_stopped":   "Someone stopped replication. There was no error.",
	"configured_delay": "The replica was behind on purpose.",
	"throttled":        "The pipeline waited, because its target was busy.",
	"upstream":         "Most of the lag was that of a server further up.",
	"detached":         "The server had no source.",
	"diverged":         "The replica had transactions that its source no longer had.",
	"flow_control":     "The node could not keep up, and paused the writes of its cluster.",
	"desynced":         "The node was behind while it was a donor, was joining, or had wsrep_desync on.",
	"non_primary":      "The node was outside its cluster's primary component.",

	"false_zero":           "Seconds_Behind said 0 while the replica was behind.",
	"zero_flapping":        "Seconds_Behind jumped between 0 and the real lag.",
	"big_transaction_jump": "A long transaction made Seconds_Behind leap. It counts from a statement's start, and not from its commit.",
	"clock_skew":           "A clock moved, and Seconds_Behind was wrong by as much.",
}

// causesInTheBinlog are those for which it helps to see what the source wrote.
var causesInTheBinlog = []lag.Cause{lag.CauseSlowReceive, lag.CauseSlowApply, lag.CauseBigTransaction, lag.CauseDDL}

// episodeRange shows an episode with some time before and after it.
func (b *builder) episodeRange(e *status.Episode) timeRange {
	start := e.Start.Truncate(time.Second).In(b.now.Location())
	end := b.endOf(e).Truncate(time.Second).In(b.now.Location())
	margin := max(20*time.Second, end.Sub(start)/4).Truncate(time.Second)
	if b.now.Sub(start)+margin > lag.HistorySpan {
		margin = max(margin, 10*time.Minute) // The chart has only minutes there.
	}
	r := timeRange{From: start.Add(-margin), To: end.Add(margin)}
	if r.To.After(b.now) {
		r.To, r.IsLive = b.now, true
	}
	r.From = r.To.Add(-min(max(r.length(), minSpan), maxSpan))
	return r
}

func (b *builder) episodeView(e *status.Episode) *episodeView {
	const layout = "2006-01-02 15:04:05"
	v := &episodeView{
		Episode: e, Summary: b.eventRow(status.Event{e}), Began: e.Start.In(b.now.Location()).Format(layout),
		ServerLink: b.links.OfServer(e.Topology, e.Server), Explanation: explanations[e.What()], BinlogCommand: binlogCommand(e),
		IsShownByMinute: b.now.Sub(e.Start) > lag.HistorySpan,
	}
	if !e.End.IsZero() {
		v.Ended = e.End.In(b.now.Location()).Format(layout)
	}
	for _, c := range b.channelsOf(e) {
		v.Charts = append(v.Charts, b.chart(c))
	}

	var related []status.Event
	for i := range slices.Backward(b.episodes) {
		other := &b.episodes[i]
		if other != e && other.Event == e.Event && other.Topology == e.Topology {
			related = append(related, status.Event{other})
		}
	}
	v.Related = b.eventRows(related, maxRelatedEpisodes)
	for i := range v.Related.Items {
		v.Related.Items[i].ID = elementID("episode", related[i][0].ID)
	}
	return v
}

// channelsOf returns the channels whose charts show an episode. An origin has no lag, so its outage shows in that of its replicas.
func (b *builder) channelsOf(e *status.Episode) (channels []channelName) {
	if e.Kind != lag.OutageEpisode {
		return []channelName{{e.Topology, e.Server, e.Channel}}
	}
	for _, m := range shorten(b.chartedFor(e.Server), worstCards).Items {
		channels = append(channels, m.channelName())
	}
	return channels
}

// binlogCommand reports on what the source wrote in an episode. It starts early, because lag takes a while to become an episode.
func binlogCommand(e *status.Episode) string {
	if e.Source == "" || !slices.Contains(causesInTheBinlog, e.Cause) {
		return ""
	}
	command := fmt.Sprintf("truelag binlog %s --config.file=truelag.yaml --since=%s",
		shellWord(e.Topology+"/"+e.Source), e.Start.Add(-time.Minute).UTC().Format(time.RFC3339))
	if !e.End.IsZero() {
		command += " --until=" + e.End.Add(time.Second).UTC().Format(time.RFC3339)
	}
	return command
}

var plainShellWord = regexp.MustCompile(`^\w[\w./:-]*$`)

// shellWord quotes a name, so that a command can be pasted into a shell whatever the name holds.
func shellWord(name string) string {
	if plainShellWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
