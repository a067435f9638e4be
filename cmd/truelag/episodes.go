package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/status"
)

func addEpisodes(app *kingpin.Application, all commands) {
	cmd := app.Command("episodes", "List the periods of lag, anomalies and outages that a running exporter remembers, grouped by event.")
	since := cmd.Flag("since", "Leave out those that ended before this: a duration ago, such as 90m or 7d, or a time.").PlaceHolder("TIME").String()
	asJSON := cmd.Flag("json", "Print them as /api/v1/episodes serves them, on one line.").Bool()
	client := addURLFlag(cmd)
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		return listEpisodes(ctx, *client, strings.TrimSpace(*since), *asJSON)
	}
}

func listEpisodes(ctx context.Context, e exporterClient, since string, asJSON bool) error {
	var from time.Time
	if since != "" {
		var err error
		from, err = parseMoment(since, time.Now())
		if err != nil {
			return usagef("--since: %w", err)
		}
	}
	episodes, err := e.episodes(ctx)
	if err != nil {
		return err
	}
	episodes = slices.DeleteFunc(episodes, func(e status.Episode) bool { return !e.End.IsZero() && e.End.Before(from) })
	switch {
	case asJSON:
		return json.NewEncoder(os.Stdout).Encode(episodes)
	case len(episodes) == 0 && since != "":
		fmt.Printf("There has been no episode since %s.\n", from.Format(time.DateTime+" MST"))
	case len(episodes) == 0:
		fmt.Println("The exporter remembers no episode.")
	default:
		fmt.Print(renderEpisodes(episodes, time.Now()))
	}
	return nil
}

func (e exporterClient) episodes(ctx context.Context) (all []status.Episode, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := e.call(ctx, http.MethodGet, "/api/v1/episodes", nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&all); err != nil {
		return nil, fmt.Errorf("cannot read the exporter's reply: %w", err)
	}
	return all, nil
}

// renderEpisodes makes one table, with an empty line between two events. Its times are in the zone of now.
func renderEpisodes(episodes []status.Episode, now time.Time) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	header := "START (" + now.Format("MST") + ")\tEND\tLASTED\tSERVER\tWHAT\tPEAK LAG\tID\tDETAIL"
	fmt.Fprintln(table, header)
	for i, event := range status.GroupByEvent(episodes, func(*status.Episode) bool { return true }) {
		if i > 0 {
			fmt.Fprintln(table, strings.Repeat("\t", strings.Count(header, "\t")))
		}
		for j, e := range event {
			fmt.Fprintln(table, strings.Join(episodeCells(*e, j == 0, now), "\t"))
		}
	}
	_ = table.Flush() // A strings.Builder does not fail.
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

func episodeCells(e status.Episode, startsEvent bool, now time.Time) []string {
	start := e.Start.In(now.Location())
	end, lasted := "ongoing", now.Sub(start)
	if !e.End.IsZero() {
		end, lasted = endText(start, e.End.In(now.Location())), e.End.Sub(start)
	}
	subject := e.Topology + "/" + e.Server
	if e.Channel != "" {
		subject += " (" + e.Channel + ")"
	}
	if !startsEvent {
		subject = "+ " + subject
	}
	peak := "-"
	if e.Peak.Known {
		peak = e.Peak.Value.String()
	}
	cells := []string{start.Format(time.DateTime), end, lastedText(e, lasted), subject, e.What(), peak, e.ID, episodeDetail(e)}
	for i := range cells {
		cells[i] = printable(cells[i])
	}
	return cells
}

// lastedText marks an episode whose start or end truelag did not see.
func lastedText(e status.Episode, lasted time.Duration) string {
	lasted = max(0, lasted)
	if e.StartUnseen || e.EndUnseen {
		return "≥" + lasted.Truncate(time.Second).String()
	}
	return lasted.Round(time.Second).String()
}

// endText leaves out the date if it is that of the start.
func endText(start, end time.Time) string {
	if end.Format(time.DateOnly) == start.Format(time.DateOnly) {
		return end.Format(time.TimeOnly)
	}
	return end.Format(time.DateTime)
}

func episodeDetail(e status.Episode) string {
	var parts []string
	if e.Maintenance != nil {
		parts = append(parts, e.MaintenanceNote())
	}
	if e.Kind == lag.AnomalyEpisode {
		parts = append(parts, "Seconds_Behind misled")
	} else if e.Reason != "" {
		parts = append(parts, e.Reason)
	}
	if e.Culprit.Known {
		parts = append(parts, e.Culprit.Value.String())
	}
	if e.Transaction != "" {
		parts = append(parts, "transaction "+e.Transaction)
	}
	if e.Blocker != 0 {
		parts = append(parts, fmt.Sprint("blocked by connection ", e.Blocker))
	}
	return strings.Join(parts, "; ")
}
