// Package remedy has the error that an operator sees: what went wrong, and what to do about it. It is pure.
package remedy

// Problem is an error with its way out. The monitor's faults and a pipeline's stops each add where it happened.
type Problem struct {
	Cause error
	Fix   string // empty if none is known
}

func (p *Problem) Error() string {
	if p.Fix == "" {
		return p.Cause.Error()
	}
	return p.Cause.Error() + "; " + p.Fix
}

func (p *Problem) Unwrap() error { return p.Cause }

// Reword returns an error with other words, through which errors.Is and errors.As still find err.
func Reword(words string, err error) error { return reworded{words, err} }

type reworded struct {
	words string
	err   error
}

func (r reworded) Error() string { return r.words }
func (r reworded) Unwrap() error { return r.err }
