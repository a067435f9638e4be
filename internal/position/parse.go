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

// ParseSet reads a MySQL GTID set or a MariaDB position. The syntax shows which of the two the text is.
//
// Sets are parsed and compared here, and not by go-mysql, because its sets are mutable maps with a separate type for each
// flavour. The monitor shares sets between goroutines and subtracts them at every reading, in the same way for both flavours.
func ParseSet(text string) (Set, error) {
	maxParts := min(strings.Count(text, ",")+1, len(text)/len("0-0-0"))
	streams := make([]streamSet, 0, maxParts)
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if part == "" {
			continue
		}
		parsed, err := appendPart(streams, part)
		if err != nil {
			return Set{}, fmt.Errorf("GTID set: %.80q: %w", part, err)
		}
		streams = parsed
	}
	for _, r := range streams {
		if r.stream.MariaDB != streams[0].stream.MariaDB {
			return Set{}, errors.New("GTID set mixes MySQL and MariaDB spellings")
		}
	}
	if len(streams) == 0 {
		return Set{}, nil
	}
	return newSet(streams), nil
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

// appendPart parses the text between two commas: UUID[:TAG]:RANGE... on MySQL, or DOMAIN-SERVER-NUMBER on MariaDB.
func appendPart(streams []streamSet, part string) ([]streamSet, error) {
	id, ranges, isMySQL := strings.Cut(part, ":")
	if !isMySQL {
		g, err := parseMariaDB(part)
		if err != nil || g.IsZero() {
			return streams, err
		}
		return append(streams, streamSet{g.Stream, intervals{{1, g.Seq}}, g.Server}), nil
	}
	uuid, ok := parseUUID(strings.TrimSpace(id))
	if !ok {
		return nil, errors.New("it does not start with a UUID")
	}
	stream := Stream{UUID: uuid}
	wantRange := false // A tag must be followed by a range.
	for field := range strings.SplitSeq(ranges, ":") {
		field = strings.TrimSpace(field)
		if in, ok := parseInterval(field); ok {
			streams = append(streams, streamSet{stream: stream, intervals: intervals{in}})
			wantRange = false
			continue
		}
		stream.Tag = strings.ToLower(field)
		if wantRange || !tagPattern.MatchString(stream.Tag) {
			return nil, fmt.Errorf("%.40q is not a range such as 1-5", field)
		}
		wantRange = true
	}
	if wantRange {
		return nil, fmt.Errorf("tag %q has no range", stream.Tag)
	}
	return streams, nil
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

func parseInterval(text string) (interval, bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 63)
	last, lastErr := strconv.ParseUint(to, 10, 63)
	valid := firstErr == nil && lastErr == nil && first > 0 && first <= last
	return interval{first, last}, valid
}

func parseMariaDB(text string) (GTID, error) {
	domainText, rest, _ := strings.Cut(text, "-")
	serverText, seqText, _ := strings.Cut(rest, "-")
	domain, domainErr := strconv.ParseUint(domainText, 10, 32)
	server, serverErr := strconv.ParseUint(serverText, 10, 32)
	seq, seqErr := strconv.ParseUint(seqText, 10, 64)
	if domainErr != nil || serverErr != nil || seqErr != nil {
		return GTID{}, errors.New("want UUID:RANGE or DOMAIN-SERVER-NUMBER")
	}
	return GTID{Domain(uint32(domain)), seq, uint32(server)}, nil
}

// MarshalText formats s as its server does.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads text as ParseSet does.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSet(string(text))
	return err
}
