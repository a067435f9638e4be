package schema

import (
	"context"
	"database/sql"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
)

// Each server shows a column's default in its own way. This file converts them to one form.

// literal matches a number or a string of bits.
var literal = regexp.MustCompile(`^(?:-?[\d.]+(?:e[-+]?\d+)?|b'[01]*')$`)

// readMariaDBDefault reads a default that is shown as SQL.
func (c *Column) readMariaDBDefault(shown sql.NullString) {
	c.HasDefault = shown.Valid && shown.String != "NULL"
	c.Default = ""
	c.DefaultIsExpression = false
	quoted := quotedLabel.FindStringSubmatch(shown.String)
	switch {
	case !c.HasDefault:
	case quoted != nil && quoted[0] == shown.String:
		c.Default = unescapeLabel.Replace(quoted[1])
	default:
		c.Default = shown.String
		c.DefaultIsExpression = !literal.MatchString(shown.String)
	}
}

// readMySQLDefault reads a default that is shown as the value itself. MySQL 8 shows binary strings in hexadecimal.
func (c *Column) readMySQLDefault(shown sql.NullString, extra string, isMySQL8 bool) {
	c.HasDefault = shown.Valid
	c.Default = shown.String
	isClock := (c.DataType == "timestamp" || c.DataType == "datetime") && strings.HasPrefix(c.Default, "CURRENT_TIMESTAMP")
	c.DefaultIsExpression = isClock || strings.Contains(extra, "DEFAULT_GENERATED")
	c.defaultInOtherZone = isMySQL8 && c.DataType == "timestamp" && c.HasDefault && !c.DefaultIsExpression && !strings.HasPrefix(c.Default, "0000")
	if isMySQL8 && !c.DefaultIsExpression && strings.HasSuffix(c.DataType, "binary") {
		value, err := hex.DecodeString(strings.TrimPrefix(c.Default, "0x"))
		if err == nil {
			c.Default = string(value)
		}
	}
}

// readTimestampDefaults corrects the constant defaults of TIMESTAMP columns on MySQL 8. Its information_schema shows them
// in the zone of the session that made the table. SHOW CREATE TABLE shows them in this session's.
func (d *Definition) readTimestampDefaults(ctx context.Context, q server.Querier) error {
	if !slices.ContainsFunc(d.Columns, func(c Column) bool { return c.defaultInOtherZone }) {
		return nil
	}
	var name, statement string
	err := q.QueryRowContext(ctx, "SHOW CREATE TABLE "+d.Quoted()).Scan(&name, &statement)
	if fault.IsRefusal(err) {
		return nil // The table has just been dropped, or the account may only see some columns.
	}
	tokens := tokenize(statement)
	column := -1
	for i := 1; i < len(tokens); i++ {
		previous := tokens[i-1]
		token := tokens[i]
		switch {
		case previous.Kind == ddl.QuotedName:
			column = d.column(previous.Text)
		case previous.Is("DEFAULT") && token.Kind == ddl.String && column >= 0 && d.Columns[column].defaultInOtherZone:
			d.Columns[column].Default = token.Text
			d.Columns[column].defaultInOtherZone = false
		}
	}
	return err
}
