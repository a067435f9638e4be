package server

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/reading"
)

// variables holds global variables by their names in MySQL 8.4. Each version and each fork lacks some.
type variables map[string]string

// number returns 0 for a variable that the server does not have.
func (v variables) number(name string) float64 {
	n, _ := strconv.ParseFloat(v[name], 64)
	return n
}

// count returns an unknown figure for a variable that the server does not have.
func (v variables) count(name string) reading.Maybe[uint64] {
	n, err := strconv.ParseUint(v[name], 10, 64)
	return reading.Maybe[uint64]{Value: n, Known: err == nil}
}

// variableName turns a variable's name in MySQL 8.4 into its name on this server.
func (i Info) variableName(name string) string {
	if i.IsMySQL(8, 0, 26) || strings.HasPrefix(name, "replicate_") {
		return name
	}
	return strings.Replace(name, "replica", "slave", 1)
}

// showVariables reads those of the named variables that the server has. It costs the server many times what a SELECT does,
// because SHOW VARIABLES formats every variable before it applies its WHERE clause.
func (i Info) showVariables(ctx context.Context, q Querier, names []string) (variables, error) {
	serverNames := make([]string, len(names))
	for n, name := range names {
		serverNames[n] = i.variableName(name)
	}
	found, err := Variables(ctx, q, serverNames...)
	all := variables{}
	for name, value := range found {
		all[toModernNames.Replace(name)] = value
	}
	return all, err
}

// variableQuery reads a fixed list of global variables with one cheap SELECT.
// A SELECT fails on a variable that the server lacks, so the list comes from what showVariables has found.
type variableQuery struct {
	statement string
	prepared  *sql.Stmt // This is nil if the server refused to prepare the statement. It is closed with its connection.
	names     []string
	shown     variables // This is what SHOW VARIABLES gave, which tells which variables are switches.
}

// newVariableQuery returns a query for those of the wanted variables that are among the shown ones.
func (i Info) newVariableQuery(wanted []string, shown variables) variableQuery {
	q := variableQuery{shown: shown}
	var columns []string
	for _, name := range wanted {
		if _, ok := shown[name]; ok {
			q.names = append(q.names, name)
			columns = append(columns, "@@GLOBAL."+i.variableName(name))
		}
	}
	q.statement = "SELECT " + strings.Join(columns, ", ")
	return q
}

// add has the query read an expression too, under a name.
func (q *variableQuery) add(name, expression string) {
	q.names = append(q.names, name)
	q.statement += ", " + expression
}

// prepare spares the server from parsing the statement at each read, which is a large part of its cost.
// A server may refuse, as it does at max_prepared_stmt_count, and then read sends the statement as text.
func (q *variableQuery) prepare(ctx context.Context, conn *sql.Conn) error {
	var err error
	q.prepared, err = conn.PrepareContext(ctx, q.statement)
	if Errno(err) != 0 {
		return nil
	}
	return err
}

// read returns the current values, in the form that SHOW VARIABLES gives them.
func (q *variableQuery) read(ctx context.Context, conn *sql.Conn) (variables, error) {
	var row *sql.Row
	if q.prepared != nil {
		row = q.prepared.QueryRowContext(ctx)
	} else {
		row = conn.QueryRowContext(ctx, q.statement)
	}
	values := make([]sql.NullString, len(q.names))
	targets := make([]any, len(values))
	for n := range values {
		targets[n] = &values[n]
	}
	if err := row.Scan(targets...); err != nil {
		return nil, err
	}
	current := make(variables, len(values))
	for n, name := range q.names {
		current[name] = q.asShown(name, values[n].String)
	}
	return current, nil
}

// asShown turns the 1 or 0 that a SELECT gives for a switch into ON or OFF.
func (q *variableQuery) asShown(name, value string) string {
	isSwitch := slices.Contains([]string{"ON", "OFF"}, q.shown[name])
	switch {
	case isSwitch && value == "1":
		return "ON"
	case isSwitch && value == "0":
		return "OFF"
	}
	return value
}
