package web

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/truelag/truelag/exporter/wait"
	"github.com/truelag/truelag/internal/duration"
	"github.com/truelag/truelag/internal/pool"
)

const maxHealthLag = 30 * 24 * time.Hour

// parseQuery refuses an unknown or repeated parameter. A mistyped limit would otherwise give a yes that was not asked for.
func parseQuery(raw string, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, fmt.Errorf("the query is malformed: %.100w", err)
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no parameter %.40q; there are %s", name, strings.Join(known, ", "))
		}
		if len(values) > 1 {
			return nil, fmt.Errorf("%s is given more than once", name)
		}
	}
	return query, nil
}

func parseHealth(raw string) (c pool.Check, err error) {
	query, err := parseQuery(raw, "max_lag", "keep", "among")
	if err != nil {
		return c, err
	}
	c.MaxLag, err = parseLimit(query, "max_lag", pool.DefaultMaxLag, maxHealthLag)
	if err != nil {
		return c, err
	}
	if query.Has("keep") {
		c.Keep, err = strconv.Atoi(strings.TrimSpace(query.Get("keep")))
		if err != nil || c.Keep < 0 {
			return c, fmt.Errorf("keep must be a number of replicas, such as 1, and not %.40q", query.Get("keep"))
		}
	}
	c.Among, err = parseAmong(query)
	return c, err
}

func parseWait(raw string) (r wait.Request, timeout time.Duration, err error) {
	query, err := parseQuery(raw, "gtid", "timeout", "among")
	if err != nil {
		return r, 0, err
	}
	timeout, err = parseLimit(query, "timeout", wait.DefaultTimeout, wait.MaxTimeout)
	if err != nil {
		return r, 0, err
	}
	if query.Has("gtid") {
		r.GTIDs, err = pool.ParseGTIDs(query.Get("gtid"))
		if err != nil {
			return r, 0, err
		}
	}
	r.Among, err = parseAmong(query)
	return r, timeout, err
}

// parseLimit reads a span of time. It returns usual if the query does not have it.
func parseLimit(query url.Values, name string, usual, most time.Duration) (time.Duration, error) {
	if !query.Has(name) {
		return usual, nil
	}
	text := query.Get(name)
	limit, err := duration.Parse(text)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s must be a number with a unit (ms, s, m, h or d), such as 2s, and not %.40q", name, text)
	case limit <= 0 || limit > most:
		return 0, fmt.Errorf("%s must be more than 0, and at most %v", name, most)
	}
	return limit, nil
}

func parseAmong(query url.Values) (pool.Label, error) {
	if !query.Has("among") {
		return pool.Label{}, nil
	}
	name, value, _ := strings.Cut(query.Get("among"), ":")
	if name == "" || value == "" {
		return pool.Label{}, errors.New("among must be a label and its value, such as dc:fra")
	}
	return pool.Label{Name: name, Value: value}, nil
}
