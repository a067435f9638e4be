package main

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fatih/color"
)

// These leave text plain unless standard output is a terminal and NO_COLOR is unset.
var (
	red    = color.New(color.FgRed).Sprint
	yellow = color.New(color.FgYellow).Sprint
	green  = color.New(color.FgGreen).Sprint
	bold   = color.New(color.Bold).Sprint
)

// printable spells out control characters, so that a name or an error from a server cannot drive the terminal.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}
