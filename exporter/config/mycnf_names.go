package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// clientOptionNames are the options that truelag reads, each with the shortest abbreviation that MariaDB's client accepts.
var clientOptionNames = []struct{ name, shortest string }{
	{"user", "us"}, {"password", "pas"}, {"host", "ho"}, {"port", "po"}, {"socket", "so"}, {"protocol", "prot"},
	{"ssl", "ssl"}, {"ssl-mode", "ssl-m"}, {"ssl-ca", "ssl-ca"}, {"ssl-capath", "ssl-cap"}, {"ssl-cert", "ssl-ce"},
	{"ssl-key", "ssl-k"}, {"ssl-verify-server-cert", "ssl-v"}, {"enable-cleartext-plugin", "enable-cl"},
}

var optionName = regexp.MustCompile(`^[\w.-]+$`)

// set stores one line of a group. Its errors never quote the line, which may hold a password.
func (o clientOptions) set(line string) error {
	written, value, hasValue := strings.Cut(line, "=")
	written = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(written)), "_", "-")
	if !optionName.MatchString(written) {
		return errors.New("expected NAME=VALUE")
	}
	written = strings.TrimPrefix(written, "loose-")
	name, err := fullOptionName(written)
	if name != "password" {
		// Pasted text often has no-break spaces around it. Only in a password can they be meant.
		value = strings.TrimSpace(value)
	}
	value = unquote(strings.Trim(value, blanks))

	// Any switch may be written as skip-NAME, disable-NAME or enable-NAME.
	prefix, rest, _ := strings.Cut(written, "-")
	if name == "" && slices.Contains([]string{"skip", "disable", "enable"}, prefix) {
		name, err = fullOptionName(rest)
		value = fmt.Sprint(isOn(value) == (prefix == "enable"))
		if name == "password" {
			value = ""
			hasValue = true
		}
	}
	switch {
	case name == "":
		o[written] = value
	case name == "password" && !hasValue:
		delete(o, name) // The mysql client would prompt for the password, so here it must come from elsewhere.
	default:
		o[name] = value
	}
	return err
}

// fullOptionName expands an abbreviation. It returns an empty name for an option that truelag does not read.
func fullOptionName(written string) (string, error) {
	var candidates []string
	for _, option := range clientOptionNames {
		if !strings.HasPrefix(option.name, written) {
			continue
		}
		if strings.HasPrefix(written, option.shortest) {
			return option.name, nil
		}
		candidates = append(candidates, option.name)
	}
	if len(candidates) > 1 {
		return "", fmt.Errorf("the option could mean %s; write its full name", strings.Join(candidates, " or "))
	}
	return "", nil
}

// isOn reads a switch, which is on when it has no value.
func isOn(value string) bool {
	return value != "0" && !strings.EqualFold(value, "off") && !strings.EqualFold(value, "false")
}
