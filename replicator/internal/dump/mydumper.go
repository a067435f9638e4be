package dump

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/truelag/truelag/internal/position"
)

// mydumper writes its position in a file of this name. Until the dump is complete, the name ends in .partial.
const metadataName = "metadata"

// metadataStart is the first line of either form of the file.
var metadataStart = regexp.MustCompile(`^\s*(?:# *)?Started dump at:`)

// The sections that hold the position of the dumped server itself. The others are about its own source, or about tables.
var ownSections = map[string]bool{"show master status:": true, "[master]": true, "[source]": true}

// metadataKeys has the spellings of mydumper's versions.
var metadataKeys = map[string]string{
	"log": "file", "file": "file", "source_log_file": "file",
	"pos": "offset", "position": "offset", "source_log_pos": "offset",
	"gtid": "gtids", "executed_gtid_set": "gtids",
}

var (
	// metadataValue is "Key: value" in the old form and "key = value" in the ini form, which comments out what myloader is not to use.
	metadataValue = regexp.MustCompile(`^#?\s*(\w+)\s*[:=](.*)$`)
	metadataEnd   = regexp.MustCompile(`(?m)^(?:# *)?Finished dump at:`)
)

// parseMetadata reads mydumper's metadata file, in the old form or the ini form.
// An ini library would not do: it cannot read the old form, and drops the values that mydumper comments out.
func parseMetadata(text string) (p Position, err error) {
	if !metadataEnd.MatchString(text) {
		return p, errors.New(`the dump is incomplete: its metadata does not say "Finished dump"`)
	}
	values := ownValues(text)
	if values["file"] == "" {
		return p, errors.New("the dump records no position: take it with an account that has REPLICATION CLIENT, " +
			"with --source-data if mydumper has that option, and without --no-locks")
	}
	p.File.Name = values["file"]
	p.File.Offset, err = strconv.ParseUint(values["offset"], 10, 64)
	if err != nil {
		return p, fmt.Errorf("the dump's binlog offset, %.40q, is not a number", values["offset"])
	}
	gtids := values["gtids"]
	if gtids != "" && gtids != "(null)" {
		p.HasGTIDs = true
		p.GTIDs, err = position.ParseSet(gtids)
	}
	return p, err
}

// ownValues returns the values in ownSections, under the names that metadataKeys gives them.
func ownValues(text string) map[string]string {
	values := map[string]string{}
	own := false
	// A set of several UUIDs goes on in the next line after each comma.
	text = strings.NewReplacer(",\r\n", ",", ",\n", ",", `,\n`, ",").Replace(text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") || strings.HasPrefix(line, "SHOW ") {
			own = ownSections[strings.ToLower(line)]
		}
		match := metadataValue.FindStringSubmatch(line)
		if !own || match == nil {
			continue
		}
		if key, ok := metadataKeys[strings.ToLower(match[1])]; ok {
			values[key] = strings.Trim(match[2], " \t\"'")
		}
	}
	return values
}
