package objects

import (
	"context"
	"slices"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/verify"
)

// planDatabases plans each database that is replicated whole, and each that an expected object lives in.
// If all objects are wanted, it adds those in which the rules only await tables.
func (p *planner) planDatabases(expected []*verify.Expected, all bool) {
	for _, e := range expected {
		from := e.Sources[0].Name.Schema
		p.createDatabase(e.Name.Schema, from)
		if e.Kind == verify.Database && e.Present != nil && len(e.Findings) > 0 {
			// Tables that the source creates later take this default.
			p.addDatabase("ALTER", e.Name.Schema, from)
		}
	}
	if !all {
		return
	}
	for _, pattern := range p.Rules.Include {
		_, exists := p.SourceDatabases[pattern.Schema]
		m := p.Rules.Map(ddl.Name(pattern))
		if exists && m.LeftOut == "" {
			p.createDatabase(m.To.Schema, pattern.Schema)
		}
	}
}

// createDatabase plans a database that the target lacks, with the defaults of one of the source's.
func (p *planner) createDatabase(name, from string) {
	_, exists := p.databases[p.storedDatabase(name)]
	if !exists {
		p.addDatabase("CREATE", name, from)
	}
}

func (p *planner) addDatabase(verb, name, from string) {
	collation := p.SourceDatabases[from]
	p.databases[p.storedDatabase(name)] = collation
	database := ddl.Object{Type: ddl.DatabaseObject, Name: ddl.Name{Schema: name}}
	text := verb + " DATABASE " + database.Quoted() + " " + p.collations.clause(collation)
	p.plan.Objects = append(p.plan.Objects, Object{Object: database, Text: []byte(text)})
	p.databaseSources = append(p.databaseSources, ddl.Name{Schema: from})
}

func (p *planner) storedDatabase(name string) string {
	return p.Target.Stored(ddl.Name{Schema: name}).Schema
}

// addDatabaseOptions gives the planned databases their encryption and their comment, which only SHOW CREATE has on every server.
func (p *planner) addDatabaseOptions(ctx context.Context) error {
	var queries []string
	for _, from := range p.databaseSources {
		queries = append(queries, "SHOW CREATE DATABASE "+from.Quoted())
	}
	answers, err := server.QueryEach(ctx, p.Source, queries)
	for i, answer := range answers {
		if answer.Refusal != nil {
			continue // The database has just been dropped, or the account sees only some of its tables.
		}
		printed := splitWords(answer.Rows[0].Text("create database"))
		options := slices.Clone(printed.option("ENCRYPTION"))
		if options.last().Text != "Y" {
			options = nil
		}
		if p.Target.Flavor == server.MariaDB {
			options = append(options, printed.option("COMMENT")...)
		}
		database := &p.plan.Objects[i]
		database.Text = append(database.Text, " "+options.String()...)
	}
	return err
}
