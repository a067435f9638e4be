package lab

import (
	"os"
	"regexp"
)

// ReadFile returns the text of a file that must be there.
func ReadFile(t T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	return string(text)
}

// Example is a fenced block in a page of the manual.
type Example struct{ Language, Text string }

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")

// Examples returns a page's examples, in order.
func Examples(t T, page string) (all []Example) {
	t.Helper()
	for _, m := range fence.FindAllStringSubmatch(ReadFile(t, page), -1) {
		all = append(all, Example{m[1], m[2]})
	}
	return all
}

// FirstExample returns the text of a page's first example in a language, so that a test can run what readers are told to.
func FirstExample(t T, page, language string) string {
	t.Helper()
	for _, e := range Examples(t, page) {
		if e.Language == language {
			return e.Text
		}
	}
	t.Fatalf("%s has no example in %s", page, language)
	return ""
}
