package objects

import (
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddlexec"
	"github.com/truelag/truelag/replicator/internal/spelling"
	"github.com/truelag/truelag/replicator/internal/target"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// collations translates the source's collations for the target. Its maps are keyed by the names that package spelling gives.
type collations struct {
	sourceDefaults, targetDefaults map[string]string
	// known holds the target's own spelling of each collation that it has.
	known map[string]string
	// nearest holds the substitutes that a pipeline's DDL gets too.
	nearest map[string]string
}

func newCollations(survey *verify.Survey, to *target.Server) collations {
	c := collations{
		sourceDefaults: survey.SourceCollations, targetDefaults: survey.TargetCollations,
		known: map[string]string{}, nearest: ddlexec.NearestCollations(to),
	}
	for _, collation := range to.Collations {
		c.known[spelling.Collation(collation.Name)] = collation.Name
	}
	return c
}

// onTarget returns the target's name for a collation or for its substitute. It is empty if there is neither.
func (c collations) onTarget(name string) string {
	own := c.known[spelling.Collation(name)]
	if own != "" {
		return own
	}
	return c.nearest[name]
}

// implied returns the collation that a bare character set means on the source, if it means another on the target.
func (c collations) implied(charset string) (name string, differs bool) {
	charset = spelling.Collation(charset)
	return c.sourceDefaults[charset], c.sourceDefaults[charset] != c.targetDefaults[charset]
}

// clause spells a database's default. Where the target lacks the collation, it keeps the character set.
func (c collations) clause(name string) string {
	if c.onTarget(name) == "" {
		return "CHARACTER SET " + charsetOf(name)
	}
	return "COLLATE `" + c.onTarget(name) + "`"
}

func charsetOf(collation string) string {
	charset, _, _ := strings.Cut(collation, "_")
	return charset
}
