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

// doctorSettle gives the inspector, which starts once the origin is known, a few seconds of binlog.
const doctorSettle = 5 * time.Second

func addDoctor(app *kingpin.Application, all commands) {
	cmd := app.Command("doctor", "Say what is wrong, the evidence, and what to do, worst first.")
	v := viewFlags(cmd)
	asJSON := cmd.Flag("json", "Print the findings as a JSON array.").Bool()
	all[cmd.FullCommand()] = func(ctx context.Context, _ zerolog.Logger) error {
		if err := v.open(ctx, doctorSettle); err != nil {
			return err
		}
		defer v.close()
		s, err := v.look(ctx)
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
	if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Severity > doctor.Note }) {
		return errFinding
	}
	return err
}

func renderFindings(s status.Status, findings []doctor.Finding) string {
	if len(findings) == 0 {
		var servers, replicas int
		for _, t := range s.Topologies {
			servers, replicas = servers+len(t.Servers), replicas+len(t.Replicas)
		}
		return fmt.Sprintf("%s Servers examined: %d; replicas and pipelines: %d.\n", green("Nothing is wrong."), servers, replicas)
	}
	paint := [...]func(...any) string{doctor.Note: bold, doctor.Warning: yellow, doctor.Critical: red}
	blocks := make([]string, len(findings))
	for i, f := range findings {
		blocks[i] = fmt.Sprintf("%s %s: %s\n", paint[f.Severity](strings.ToUpper(f.Severity.String())), bold(printable(f.Subject())), printable(f.Summary))
		for _, evidence := range f.Evidence {
			blocks[i] += "  - " + printable(evidence) + "\n"
		}
		blocks[i] += "  " + bold("Next:") + " " + printable(f.Advice) + "\n"
	}
	return strings.Join(blocks, "\n")
}
