package writer

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/replicator/internal/ddl"
	"github.com/truelag/truelag/replicator/internal/fault"
	"github.com/truelag/truelag/replicator/internal/schema"
	"github.com/truelag/truelag/replicator/internal/target"
)

// Source gives a connection to the source as it is now. Any goroutine may call it.
type Source interface {
	Connect(ctx context.Context) (server.Querier, server.Info, error)
}

// settings are the session variables that can change the value of an expression.
type settings struct {
	zone      string // empty if the target has no zone that equals the source's
	mode      string
	timeNames string // as SQL

	weekFormat, divisionDigits int
}

func (s settings) assignments() string {
	return fmt.Sprintf("time_zone = CONVERT(%s USING ascii), sql_mode = 'NO_AUTO_VALUE_ON_ZERO,%s', lc_time_names = %s, default_week_format = %d, div_precision_increment = %d",
		target.Literal(cmp.Or(s.zone, "+00:00")), s.mode, s.timeNames, s.weekFormat, s.divisionDigits)
}

// valueModes names the bits of MySQL's sql_mode that can change a value. The strict modes only turn warnings into errors.
var valueModes = []struct {
	bit  uint
	name string
}{
	{6, "NO_UNSIGNED_SUBTRACTION"}, {23, "NO_ZERO_IN_DATE"}, {24, "NO_ZERO_DATE"}, {25, "ALLOW_INVALID_DATES"},
	{31, "PAD_CHAR_TO_FULL_LENGTH"}, {32, "TIME_TRUNCATE_FRACTIONAL"},
}

// modeOf returns the valueModes that a session has and the target knows.
func modeOf(to *target.Server, has func(bit uint, name string) bool) string {
	var names []string
	for _, mode := range valueModes {
		supported := mode.bit < 32 || to.IsMySQL(8, 0, 0)
		if supported && has(mode.bit, mode.name) {
			names = append(names, mode.name)
		}
	}
	return strings.Join(names, ",")
}

// lenientMode lets a table hold every value that a source can store.
const lenientMode = "ALLOW_INVALID_DATES"

// otherModes are tried when a session's sql_mode is not known. A target refuses those that it lacks.
var otherModes = []string{
	lenientMode, "", "NO_ZERO_IN_DATE,NO_ZERO_DATE", "NO_UNSIGNED_SUBTRACTION", "PAD_CHAR_TO_FULL_LENGTH",
	"TIME_TRUNCATE_FRACTIONAL", "TIME_ROUND_FRACTIONAL",
}

// alternatives returns the settings to try if s do not give the source's values: other modes and week formats, then every offset from UTC.
func (s settings) alternatives() (all []settings) {
	for _, mode := range otherModes {
		other := s
		other.mode = mode
		all = append(all, other)
	}
	const weekFormats = 8
	for format := range weekFormats {
		other := s
		other.weekFormat = format
		all = append(all, other)
	}
	for _, mode := range slices.Compact([]string{s.mode, lenientMode}) {
		for _, minutes := range []int{0, 30, 45, 15} {
			for hours := -12; hours <= 14; hours++ {
				other := s
				other.mode = mode
				other.zone = schema.Offsets{{Minutes: hours*60 + minutes}}.Fixed()
				all = append(all, other)
			}
		}
	}
	return all
}

// sourceTimeout bounds a question to the source, which may have gone silent.
const sourceTimeout = time.Minute

// sourceSessions works out the settings under which the source wrote rows. Any goroutine may use it.
type sourceSessions struct {
	source Source

	mu sync.Mutex
	// globals is nil until the source has been asked.
	globals map[string]string
	// zones holds the target's name for each of the source's zones that has been looked up.
	zones map[string]string
	// likeDefault holds the source's zones that have been found to equal its default.
	likeDefault map[string]bool
}

// settings returns the best guess: what the binlog says of the session, and the source's global values for the rest. Logged may be nil.
func (ss *sourceSessions) settings(ctx context.Context, to *target.Server, logged *binlog.Settings) (settings, error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	if err := ss.readGlobals(ctx); err != nil {
		return settings{}, err
	}
	var s settings
	s.weekFormat, _ = strconv.Atoi(ss.globals["default_week_format"])
	s.divisionDigits, _ = strconv.Atoi(ss.globals["div_precision_increment"])
	zone := ss.globals["time_zone"]
	if logged == nil {
		s.mode = modeOf(to, func(_ uint, name string) bool {
			return slices.Contains(strings.Split(ss.globals["sql_mode"], ","), name)
		})
		s.timeNames = "CONVERT(" + target.Literal(ss.globals["lc_time_names"]) + " USING ascii)"
	} else {
		s.mode = modeOf(to, func(bit uint, _ string) bool { return logged.SQLMode&(1<<bit) != 0 })
		s.timeNames = fmt.Sprint(logged.TimeNames)
		zone = cmp.Or(logged.TimeZone, zone)
	}
	err := ss.lookUpZone(ctx, to, zone)
	s.zone = ss.zones[zone]
	return s, err
}

// indexZone returns the target's name for the zone in which to write a table that has an index on a local time.
// That is always the source's default zone, and never one that the binlog names only now and then. See schema.CheckIndexZone.
func (ss *sourceSessions) indexZone(ctx context.Context, to *target.Server, run *Run) (string, error) {
	global, err := ss.settings(ctx, to, nil)
	if err != nil {
		return "", err
	}
	if run.Settings != nil {
		if err := ss.checkIndexZone(ctx, run.Table.Name, run.Settings.TimeZone); err != nil {
			return "", err
		}
	}
	if global.zone == "" {
		return "", fault.Stopf(FixZone+", then resume", ZoneInIndex).On(run.Table.Name)
	}
	return global.zone, nil
}

func (ss *sourceSessions) checkIndexZone(ctx context.Context, table ddl.Name, logged string) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if logged == "" || ss.likeDefault[logged] {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	db, _, err := ss.source.Connect(ctx)
	if err != nil {
		return err
	}
	err = schema.CheckIndexZone(ctx, db, table, logged)
	if err != nil && fault.AsStop(err) == nil {
		return sourceError(err)
	}
	ss.likeDefault[logged] = err == nil
	return err
}

func (ss *sourceSessions) readGlobals(ctx context.Context) error {
	if ss.globals != nil {
		return nil
	}
	db, _, err := ss.source.Connect(ctx)
	if err != nil {
		return err
	}
	globals, err := server.Variables(ctx, db, "time_zone", "sql_mode", "lc_time_names", "default_week_format", "div_precision_increment")
	if err != nil {
		return sourceError(err)
	}
	ss.globals = globals
	ss.zones = map[string]string{}
	ss.likeDefault = map[string]bool{}
	return nil
}

func (ss *sourceSessions) lookUpZone(ctx context.Context, to *target.Server, name string) error {
	if _, ok := ss.zones[name]; ok {
		return nil
	}
	db, _, err := ss.source.Connect(ctx)
	if err != nil {
		return err
	}
	zone, err := TargetZone(ctx, db, to.DB, name)
	if err != nil {
		return sourceError(err)
	}
	ss.zones[name] = zone
	return nil
}

// sourceError drops the error's number, so that it is retried and not taken for the target's refusal of a row.
func sourceError(err error) error {
	return fmt.Errorf("reading the source's time zone and sql_mode: %s", server.Mask(err))
}

// TargetZone returns the target's name for one of the source's time zones, or "" if it has no such zone.
func TargetZone(ctx context.Context, source, to server.Querier, name string) (string, error) {
	if strings.EqualFold(name, "UTC") {
		return "+00:00", nil
	}
	if name != "SYSTEM" {
		var zone string
		err := to.QueryRowContext(ctx, "SELECT IF(CONVERT_TZ('2020-01-01', '+00:00', ?) IS NULL, '', ?)", name, name).Scan(&zone)
		return zone, err
	}
	sourceOffsets, err := schema.ReadOffsets(ctx, source)
	if err != nil {
		return "", err
	}
	targetOffsets, err := schema.ReadOffsets(ctx, to)
	if err != nil || sourceOffsets.Equal(targetOffsets) {
		return name, err
	}
	// Many zones that have one offset today had summer time long ago, as China's did until 1991.
	since := time.Now().AddDate(-10, 0, 0).Unix()
	return sourceOffsets.Between(since, math.MaxInt32).Fixed(), nil
}
