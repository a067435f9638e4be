package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/spelling"
)

// DDL that is on its way makes definitions differ for a moment. So a difference counts only when roundsToConfirm rounds in a row
// have found it, with the source's definition unchanged. The pipeline catches up before each round.
// The middle round therefore read the target after it had all DDL up to the first, and the last round shows that no more came.
const (
	roundsToConfirm = 3
	maxRounds       = 10
)

// compareUntilStable compares all objects while DDL may be running. It calls catchUp before each round.
func (o *objects) compareUntilStable(ctx context.Context, catchUp func() error) ([]Finding, error) {
	var findings []Finding
	var unconfirmed map[Object]bool
	lastState := map[Object]string{}
	repeats := map[Object]int{}
	for round := 1; round == 1 || len(unconfirmed) > 0; round++ {
		if err := catchUp(); err != nil {
			return nil, err
		}
		general, matches, err := o.compareOnce(ctx, unconfirmed)
		if err != nil {
			return nil, err
		}
		if round == 1 {
			findings = general
		}
		unconfirmed = map[Object]bool{}
		for _, m := range matches {
			if !slices.ContainsFunc(m.findings, func(f Finding) bool { return f.Verdict != Noted }) {
				findings = append(findings, m.findings...)
				continue
			}
			state := m.state()
			if state != lastState[m.key] {
				lastState[m.key] = state
				repeats[m.key] = 0
			}
			repeats[m.key]++
			switch {
			case repeats[m.key] == roundsToConfirm:
				findings = append(findings, m.findings...)
			case round == maxRounds:
				findings = append(findings, Finding{Object: m.key, Verdict: NotCompared, Text: busyWithDDL})
			default:
				unconfirmed[m.key] = true
			}
		}
	}
	return findings, nil
}

const busyWithDDL = "the source keeps running DDL on it"

// state is equal in two rounds if they found the same, and the source has not changed.
func (m *match) state() string {
	var b strings.Builder
	for _, e := range m.sources {
		// The text itself will not do: a table's counter moves with each insert.
		fmt.Fprint(&b, e.definition(spelling.Reader{}))
	}
	fmt.Fprint(&b, m.findings)
	return b.String()
}
