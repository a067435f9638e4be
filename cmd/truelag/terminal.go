package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/fatih/color"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// These leave text plain unless standard output is a terminal and NO_COLOR is unset.
var (
	red    = color.New(color.FgRed).Sprint
	yellow = color.New(color.FgYellow).Sprint
	green  = color.New(color.FgGreen).Sprint
	bold   = color.New(color.Bold).Sprint
)

// printable escapes control characters, so that a name or an error from a server cannot send commands to the terminal.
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

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func printError(err error) { fmt.Fprintln(os.Stderr, "truelag:", printable(err.Error())) }

// newProgressBar draws on standard error, if that is a terminal.
func newProgressBar(total int64, more ...progressbar.Option) *progressbar.ProgressBar {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
		progressbar.OptionThrottle(100 * time.Millisecond),
		progressbar.OptionClearOnFinish(),
	}
	return progressbar.NewOptions64(max(total, 1), append(options, more...)...)
}
