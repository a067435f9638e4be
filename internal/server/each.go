package server

import (
	"context"
	"errors"
	"strings"

	"github.com/truelag/truelag/internal/errno"
)

// Answer is the rows of one query, or the server's refusal of it.
type Answer struct {
	Rows    []Row
	Refusal error
}

// These limits of one round trip stay well under the smallest usual max_allowed_packet.
const (
	queriesPerTrip = 500
	bytesPerTrip   = 256 << 10
)

// QueryEach runs many queries in few round trips, on a connection that takes several statements at once.
// Each query must give exactly one result set. One that is refused does not keep the later ones from running.
func QueryEach(ctx context.Context, q Querier, queries []string) ([]Answer, error) {
	answers := make([]Answer, 0, len(queries))
	for len(answers) < len(queries) {
		trip := nextTrip(queries[len(answers):])
		answered, err := QueryAll(ctx, q, strings.Join(trip, ";"))
		for _, rows := range answered {
			answers = append(answers, Answer{Rows: rows})
		}
		number := Errno(err)
		switch {
		case number != 0 && !errno.IsTransient(number) && len(answered) < len(trip):
			answers = append(answers, Answer{Refusal: err})
		case err != nil:
			return nil, err
		case len(answered) != len(trip):
			return nil, errors.New("the server did not give one result for each query")
		}
	}
	return answers, nil
}

// nextTrip returns as many of the first queries as fit in one round trip, and at least one.
func nextTrip(queries []string) []string {
	size := 0
	for i, query := range queries {
		size += len(query)
		if i == queriesPerTrip || i > 0 && size > bytesPerTrip {
			return queries[:i]
		}
	}
	return queries
}
