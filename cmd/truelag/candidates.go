package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/candidates"
	"github.com/truelag/truelag/internal/status"
)

func addCandidates(app *kingpin.Application, all commands) {
	cmd := app.Command("candidates", "Rank a topology's replicas for promotion, best first. It changes nothing.")
	name := cmd.Arg("topology", "The topology's name. It is not needed if there is only one.").String()
	v := addStatusSourceFlags(cmd)
	asJSON := cmd.Flag("json", "Print the ranking as JSON, with each replica's positions.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		v.choose = func(names []string) (int, error) { return chooseTopology(names, strings.TrimSpace(*name)) }
		if err := v.open(ctx, statusWatchTime, stoppedWatchTime); err != nil {
			return err
		}
		defer v.close()
		t, err := v.fetchChosen(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(t.Servers, func(s status.Server) bool { return s.Up && !s.ReadOnly.Known }) {
			return errors.New("the exporter gives no positions, because it is an older truelag; upgrade it, or give --config.file")
		}
		return printRanking(candidates.Rank(t), *asJSON)
	}
}

func chooseTopology(names []string, name string) (int, error) {
	i := slices.Index(names, name)
	switch {
	case i >= 0:
		return i, nil
	case name != "":
		return 0, usagef("no topology is called %.100q; choose from: %s", name, strings.Join(names, ", "))
	case len(names) != 1:
		return 0, usagef("name a topology; choose from: %s", strings.Join(names, ", "))
	}
	return 0, nil
}

func printRanking(r candidates.Ranking, asJSON bool) (err error) {
	if asJSON {
		err = json.NewEncoder(os.Stdout).Encode(r)
	} else {
		_, err = fmt.Print(renderRanking(r))
	}
	if err == nil && len(r.Warnings) > 0 {
		return errFinding
	}
	return err
}

func renderRanking(r candidates.Ranking) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", bold(printable(r.Topology)), printable(describeOrigins(r.Origins)))
	isOriginUp := len(r.Origins) > 0 && !slices.ContainsFunc(r.Origins, func(o candidates.Origin) bool { return !o.Up })
	for i, c := range r.Candidates {
		if len(c.RuledOut) > 0 {
			fmt.Fprintf(&b, "\n-  %s\n", red(printable(c.Server)))
		} else {
			fmt.Fprintf(&b, "\n%d. %s\n", i+1, bold(printable(c.Server)))
		}
		for _, line := range candidateLines(c, isOriginUp) {
			fmt.Fprintf(&b, "   %-11s %s\n", line.label, printable(line.text))
		}
	}
	b.WriteString("\n")
	if r.Best != "" {
		fmt.Fprintf(&b, "Best: %s\n", green(printable(r.Best)))
	}
	for _, warning := range r.Warnings {
		fmt.Fprintf(&b, "%s %s\n", yellow("Warning:"), printable(warning))
	}
	return b.String()
}

func describeOrigins(origins []candidates.Origin) string {
	if len(origins) == 0 {
		return "no origin was found"
	}
	states := make([]string, len(origins))
	for i, o := range origins {
		state := "is up"
		switch {
		case !o.Listed:
			state = "is not listed"
		case !o.Up:
			state = "does not answer"
		}
		states[i] = fmt.Sprintf("the origin %s %s", o.Server, state)
	}
	return strings.Join(states, "; ")
}

type labelledLine struct{ label, text string }

func candidateLines(c candidates.Candidate, isOriginUp bool) (lines []labelledLine) {
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				lines = append(lines, labelledLine{label, text})
			}
		}
	}
	add("ruled out", c.RuledOut...)
	add("received", c.Received.String())
	applied := c.Applied.String()
	if c.Unapplied.Value > 0 {
		applied = strings.TrimSpace(fmt.Sprintf("%s (%d still to apply)", applied, c.Unapplied.Value))
	}
	add("applied", applied)
	lossLabel := "would lose"
	if isOriginUp {
		lossLabel = "lacks" // It can still get that from the origin.
	}
	if loss, ok := c.WouldLose.Get(); ok {
		add(lossLabel, loss.String())
		add("held by", strings.Join(loss.HeldBy, ", "))
		add("received by", strings.Join(loss.ReceivedBy, ", "))
	} else {
		add(lossLabel, "unknown")
	}
	add("errant", c.Errant)
	if len(c.CannotFollow) > 0 {
		add("purged", "binlog that is needed by "+strings.Join(c.CannotFollow, ", "))
	}
	add("note", c.Notes...)
	return lines
}
