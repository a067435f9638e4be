package verify

import (
	"context"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/spelling"
)

// A view or a stored program can have the same definition at both ends, and still fail on the target or give other results there.

// accounts holds a server's accounts as USER@HOST, with the host in lower case. It is nil if truelag's account may not list them.
type accounts map[string]bool

func readAccounts(ctx context.Context, q server.Querier) (accounts, error) {
	rows, err := server.Query(ctx, q, "SELECT user, host FROM mysql.user")
	if fault.IsRefusal(err) {
		return nil, nil
	}
	all := accounts{}
	for _, row := range rows {
		all[row.Text("user")+"@"+strings.ToLower(row.Text("host"))] = true
	}
	return all, err
}

func (all accounts) lack(definer string) bool {
	user, host := definer, "" // One of MariaDB's roles has no host.
	if at := strings.LastIndexByte(definer, '@'); at >= 0 {
		user, host = definer[:at], definer[at+1:]
	}
	return all != nil && !all[user+"@"+strings.ToLower(host)]
}

// environmentFindings says why a view or a stored program would not work on the target as it does on the source.
func (o *objects) environmentFindings(m *match) (findings []Finding) {
	if len(m.sources) == 0 || m.sources[0].text == "" || m.key.Kind == Table || m.key.Kind == Sequence {
		return nil
	}
	e := m.sources[0]
	// If the target lacks the source's default, no collation that the source could name would help.
	onSource, onTarget := o.source.defaultCollations["utf8mb4"], o.target.defaultCollations["utf8mb4"]
	if onSource != onTarget && o.targetHas(onSource) && spelling.HasBareUTF8MB4(e.text, e.sqlMode, e.Kind.family() == routine) {
		findings = append(findings, Finding{
			Object: m.key, Verdict: Differs,
			Text: "it names utf8mb4 with no collation, which means " + onSource + " on the source and " + onTarget + " on the target",
			Fix:  "on the source, add COLLATE " + onSource + " after each such type, CAST or CONVERT that SHOW CREATE prints",
		})
	}
	definer := e.definition(spelling.Reader{Schema: e.Name.Schema})[0].Traits[spelling.Definer]
	if o.target.accounts.lack(definer) && !o.source.accounts.lack(definer) && spelling.RunsAsDefiner(e.text, e.sqlMode) {
		f := Finding{
			Object: m.key, Verdict: Noted,
			Text: "the target lacks its definer " + definer + ", so it cannot be used there",
			Fix:  "create that account before the cut-over",
		}
		if o.NeedsDefiners {
			f.Verdict = Differs
		}
		findings = append(findings, f)
	}
	return findings
}
