package server

import (
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/truelag/truelag/internal/errno"
)

// Errno returns the number of the server's error inside err, or 0 if there is none.
func Errno(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// Mask describes err without the row values and SQL text that servers quote in their messages.
func Mask(err error) string {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return strings.ReplaceAll(err.Error(), e.Error(), errno.Describe(e.Number, e.Message))
	}
	return err.Error()
}
