package position

import (
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var tagPattern = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,31}$`)

// ParseSet reads a MySQL GTID set or a MariaDB position; the spelling shows which.
func ParseSet(text string) (Set, error) {
	runs := make([]run, 0, min(strings.Count(text, ",")+1, len(text)/len("0-0-0")))
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		parsed, err := appendPart(runs, part)
		if err != nil {
			return Set{}, fmt.Errorf("GTID set: %.80q: %w", part, err)
		}
		runs = parsed
	}
	for _, r := range runs {
		if r.stream.MariaDB != runs[0].stream.MariaDB {
			return Set{}, errors.New("GTID set mixes MySQL and MariaDB spellings")
		}
	}
	if len(runs) == 0 {
		return Set{}, nil
	}
	return fromRuns(runs), nil
}

// ParseState reads MariaDB's gtid_binlog_state: the last transaction that each server wrote in each domain.
func ParseState(text string) ([]GTID, error) {
	var state []GTID
	for _, part := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		g, err := parseMariaDB(strings.TrimSpace(part))
		if err != nil {
			return nil, fmt.Errorf("binlog state: %.80q: %w", part, err)
		}
		state = append(state, g)
	}
	return state, nil
}

func appendPart(runs []run, part string) ([]run, error) {
	id, ranges, isMySQL := strings.Cut(part, ":")
	if !isMySQL {
		g, err := parseMariaDB(part)
		if err != nil || g.IsZero() {
			return runs, err
		}
		return append(runs, run{g.Stream, spans{{1, g.Seq}}, g.Server}), nil
	}
	uuid, ok := parseUUID(strings.TrimSpace(id))
	if !ok {
		return nil, errors.New("it does not start with a UUID")
	}
	stream := Stream{UUID: uuid}
	var wantRange bool
	for field := range strings.SplitSeq(ranges, ":") {
		field = strings.TrimSpace(field)
		if sp, ok := parseSpan(field); ok {
			runs, wantRange = append(runs, run{stream: stream, spans: spans{sp}}), false
			continue
		}
		if stream.Tag = strings.ToLower(field); wantRange || !tagPattern.MatchString(stream.Tag) {
			return nil, fmt.Errorf("%.40q is not a range such as 1-5", field)
		}
		wantRange = true
	}
	if wantRange {
		return nil, fmt.Errorf("tag %q has no range", stream.Tag)
	}
	return runs, nil
}

func parseUUID(text string) (uuid [16]byte, ok bool) {
	digits := make([]byte, 0, 32)
	for group := range strings.SplitSeq(text, "-") {
		digits = append(digits, group...)
	}
	if len(digits) != hex.EncodedLen(len(uuid)) {
		return uuid, false
	}
	_, err := hex.Decode(uuid[:], digits)
	return uuid, err == nil
}

func parseSpan(text string) (span, bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseUint(from, 10, 63)
	last, err2 := strconv.ParseUint(to, 10, 63)
	return span{first, last}, err1 == nil && err2 == nil && first > 0 && first <= last
}

func parseMariaDB(text string) (GTID, error) {
	d, rest, _ := strings.Cut(text, "-")
	s, n, _ := strings.Cut(rest, "-")
	domain, err1 := strconv.ParseUint(d, 10, 32)
	server, err2 := strconv.ParseUint(s, 10, 32)
	seq, err3 := strconv.ParseUint(n, 10, 64)
	if err1 != nil || err2 != nil || err3 != nil {
		return GTID{}, errors.New("want UUID:RANGE or DOMAIN-SERVER-NUMBER")
	}
	return GTID{Domain(uint32(domain)), seq, uint32(server)}, nil
}

// MarshalText spells s as its server does.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is ParseSet.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSet(string(text))
	return err
}
