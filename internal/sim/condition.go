package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/truelag/truelag/internal/lag"
	"github.com/truelag/truelag/internal/reading"
)

// Report is what truelag says of one server and one of its channels.
type Report struct {
	reading.Maybe[lag.ChannelStatus]                       // unknown if it has no such series
	Origin                           bool                  // transactions start on it
	Lost                             reading.Maybe[uint64] // for a server without a channel
	Heartbeat, Pipeline              bool                  // the heartbeat writer, or a pipeline, would choose it
}

// Condition is a claim about a Report, such as state=stalled or lag>2. A figure that is unknown is "none".
type Condition struct{ key, operator, value string }

var conditionPattern = regexp.MustCompile(`^([a-z]+)(=|!=|>)([\w.]+)$`)

func parseCondition(word string) (Condition, error) {
	parts := conditionPattern.FindStringSubmatch(word)
	if parts == nil || figures[parts[1]] == nil {
		return Condition{}, fmt.Errorf("%q is not a condition such as state=stalled", word)
	}
	return Condition{parts[1], parts[2], parts[3]}, nil
}

func (c Condition) String() string { return c.key + c.operator + c.value }

const none = "none"

func spell[T any](figure reading.Maybe[T]) string {
	if !figure.Known {
		return none
	}
	return fmt.Sprint(figure.Value)
}

func seconds(figure reading.Maybe[reading.Seconds]) string {
	return spell(reading.Maybe[float64]{Value: float64(figure.Value), Known: figure.Known})
}

var figures = map[string]func(Report) string{
	"state": func(r Report) string { return spell(reading.Maybe[lag.State]{Value: r.Value.State, Known: r.Known}) },
	"cause": func(r Report) string { return r.Value.Cause.String() },
	"source": func(r Report) string {
		return spell(reading.Maybe[string]{Value: r.Value.Source, Known: r.Value.Source != ""})
	},
	"lag":       func(r Report) string { return seconds(r.Value.Lag) },
	"behind":    func(r Report) string { return spell(r.Value.Behind) },
	"errant":    func(r Report) string { return spell(r.Value.Errant) },
	"unsent":    func(r Report) string { return spell(r.Value.Unsent) },
	"anomalies": func(r Report) string { return strconv.Itoa(len(r.Value.Anomalies.Raised())) },
	"origin":    func(r Report) string { return strconv.FormatBool(r.Origin) },
	"heartbeat": func(r Report) string { return strconv.FormatBool(r.Heartbeat) },
	"pipeline":  func(r Report) string { return strconv.FormatBool(r.Pipeline) },
	"lost": func(r Report) string {
		if r.Known {
			return spell(r.Value.Lost)
		}
		return spell(r.Lost)
	},
}

func (c Condition) holds(r Report) bool {
	got := figures[c.key](r)
	switch c.operator {
	case "=":
		return got == c.value
	case "!=":
		return got != c.value
	}
	figure, err := strconv.ParseFloat(got, 64)
	limit, _ := strconv.ParseFloat(c.value, 64)
	return err == nil && figure > limit
}

// Check returns an error for the first of the step's conditions that a report does not meet.
func (s Step) Check(r Report) error {
	i := slices.IndexFunc(s.Conditions, func(c Condition) bool { return !c.holds(r) })
	if i < 0 {
		return nil
	}
	key := s.Conditions[i].key
	return fmt.Errorf("%v: %s is %s (%s, %s, %q)", s, key, figures[key](r), r.Value.State, r.Value.Cause, r.Value.Reason)
}
