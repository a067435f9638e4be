// Package ddl finds out what a logged statement does and which objects it names, and edits the statement's text in place.
// It asks no server. The rules use it to decide what becomes of a statement, and ddlexec to adapt the statement to the target.
//
// The lexer and the parser are written by hand, because no Go library fits. The parsers of TiDB and Vitess follow MySQL's grammar:
// they refuse MariaDB's additions and some stored programs, and each refusal would stop a pipeline on valid DDL. To change a name
// they print the whole statement anew, whereas the target must get the source's own bytes, in the source session's character set.
// The source has already accepted the statement, so this parser checks nothing, and passes over all that it does not need.
package ddl
