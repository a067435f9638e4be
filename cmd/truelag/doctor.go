package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/rs/zerolog"

	"github.com/truelag/truelag/internal/doctor"
	"github.com/truelag/truelag/internal/status"
)

// doctorWatchTime is how long the doctor watches the servers when there is no exporter. The inspector starts only once the
// origin is known, and this leaves it a few seconds of binlog.
const doctorWatchTime = 5 * time.Second

func addDoctor(app *kingpin.Application, all commands) {
	cmd := app.Command("doctor", "Say what is wrong, the evidence, and what to do, worst first.")
	v := addStatusSourceFlags(cmd)
	asJSON := cmd.Flag("json", "Print the findings as a JSON array.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		if err := v.open(ctx, doctorWatchTime, doctorWatchTime); err != nil {
			return err
		}
		defer v.close()
		s, err := v.fetch(ctx)
		if err != nil {
			return err
		}
		return diagnose(s, *asJSON)
	}
}

func diagnose(s status.Status, asJSON bool) (err error) {
	findings := doctor.Examine(s)
	if asJSON {
		err = json.NewEncoder(os.Stdout).Encode(findings)
	} else {
		_, err = fmt.Print(renderFindings(s, findings))
	}
	if err != nil {
		return err
	}
	needsAction := func(f doctor.Finding) bool { return f.Severity > doctor.Note }
	if slices.ContainsFunc(findings, needsAction) {
		return errFinding
	}
	return nil
}

func renderFindings(s status.Status, findings []doctor.Finding) string {
	if len(findings) == 0 {
		var servers, replicas int
		for _, t := range s.Topologies {
			servers += len(t.Servers)
			replicas += len(t.Replicas)
		}
		return fmt.Sprintf("%s Servers examined: %d; replicas and pipelines: %d.\n", green("Nothing is wrong."), servers, replicas)
	}
	colors := [...]func(...any) string{doctor.Note: bold, doctor.Warning: yellow, doctor.Critical: red}
	blocks := make([]string, len(findings))
	for i, f := range findings {
		severity := colors[f.Severity](strings.ToUpper(f.Severity.String()))
		blocks[i] = fmt.Sprintf("%s %s: %s\n", severity, bold(printable(f.Subject())), printable(f.Summary))
		for _, evidence := range f.Evidence {
			blocks[i] += "  - " + printable(evidence) + "\n"
		}
		blocks[i] += "  " + bold("Next:") + " " + printable(f.Advice) + "\n"
	}
	return strings.Join(blocks, "\n")
}
