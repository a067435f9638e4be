package ddlexec

import (
	"context"
	"fmt"
	"strings"

	"github.com/truelag/truelag/internal/quote"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// shownColumn is a column as SHOW describes it. Unlike information_schema, SHOW also sees a temporary table.
type shownColumn struct {
	schema.Type
	collation string
	nullable  bool
	// defaultValue stands for the value that the column gives a row that has none: its default, its expression, NULL or its type's zero.
	defaultValue string
}

// shownColumns holds a table's columns by their names in lower case.
type shownColumns map[string]shownColumn

func (s shownColumns) get(name string) (shownColumn, bool) {
	c, ok := s[strings.ToLower(name)]
	return c, ok
}

const trialTable = "truelag.trial"

// probeColumns has the target say what the statement's column definitions mean. It applies them to an empty temporary table
// with the shard's columns, so that two spellings of one type or default come out equal.
func (d *Executor) probeColumns(ctx context.Context, job Job, m *merger) error {
	trial := trialClauses(job.Statement, m.before[m.shard])
	if len(trial) == 0 {
		return nil
	}
	collation, err := d.tableCollation(ctx, m.table.Name)
	if err != nil {
		return err
	}
	conn, err := d.openSession(ctx, job)
	if err != nil {
		return err
	}
	defer conn.Close()
	var columns []string
	for _, c := range m.before[m.shard].Columns {
		columns = append(columns, job.Statement.Quote(c.Target)+" AS "+job.Statement.Quote(c.Name))
	}
	for _, statement := range []string{
		fmt.Sprintf("CREATE TEMPORARY TABLE %s ENGINE=InnoDB COLLATE=%s SELECT %s FROM %s LIMIT 0",
			trialTable, collation, strings.Join(columns, ", "), job.Statement.Quote(m.table.Schema, m.table.Table)),
		"ALTER TABLE " + trialTable + " " + strings.Join(trial, ", "),
		"SET NAMES utf8mb4, sql_mode = ''",
	} {
		err := conn.Exec(ctx, statement)
		if fault.IsRefusal(err) {
			m.stopf(fixShard, "the target refused a trial of its column definitions: %w", err)
			return nil
		}
		if err != nil {
			return err
		}
	}
	if m.wanted, err = showColumns(ctx, conn, trialTable); err != nil {
		return err
	}
	m.existing, err = showColumns(ctx, conn, m.table.Quoted())
	return err
}

// trialClauses returns the clauses on columns, or none if no column gets a definition.
func trialClauses(s *ddl.Statement, shape schema.Shape) (trial []string) {
	defines := false
	for _, c := range s.Alteration().Clauses {
		if c.Kind == ddl.DropColumn || c.Kind == ddl.RenameColumn {
			trial = append(trial, c.Text)
		}
		redefines := (c.Kind == ddl.ChangeColumn || c.Kind == ddl.SetDefault) && shape.Named(c.Name) >= 0
		if c.Kind == ddl.AddColumn || c.Kind == ddl.ConvertCharset || redefines {
			trial = append(trial, c.Text)
			defines = true
		}
		if c.Column.AutoIncrement {
			trial = append(trial, "ADD KEY ("+s.Quote(c.NewName)+")")
		}
	}
	if !defines {
		return nil
	}
	return trial
}

func showColumns(ctx context.Context, conn *target.Conn, table string) (shownColumns, error) {
	lines, err := showCreateLines(ctx, conn, table)
	if err != nil {
		return nil, err
	}
	rows, err := server.Query(ctx, conn, "SHOW FULL COLUMNS FROM "+table)
	columns := shownColumns{}
	for _, row := range rows {
		name := row.Text("field")
		charset, _, _ := strings.Cut(row.Text("collation"), "_")
		c := shownColumn{Type: schema.Type{Full: row.Text("type"), Charset: schema.NormalCharset(charset)}, nullable: row.Text("null") == "YES"}
		c.collation = row.Text("collation")
		c.defaultValue = fmt.Sprint("nullable ", c.nullable)
		if value, ok := row.Lookup("default"); ok {
			c.defaultValue = "default " + value
		}
		line := lineStarting(lines, quote.Name(name)+" ")
		if strings.Contains(row.Text("extra"), " GENERATED") && line != "" {
			_, c.defaultValue, _ = strings.Cut(line, " GENERATED ALWAYS ")
		}
		columns[strings.ToLower(name)] = c
	}
	return columns, err
}
