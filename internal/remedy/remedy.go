// Package remedy has the error that an operator sees: what went wrong, and what to do about it.
// It does no I/O. The errors of the monitor and of the pipeline are both built on it.
package remedy

// Problem is an error together with its fix. The monitor's faults and a pipeline's stops each add where it happened.
type Problem struct {
	Cause error
	Fix   string // Fix is empty if none is known.
}

func (p *Problem) Error() string {
	if p.Fix == "" {
		return p.Cause.Error()
	}
	return p.Cause.Error() + "; " + p.Fix
}

func (p *Problem) Unwrap() error { return p.Cause }

// Reword returns an error with a new message, through which errors.Is and errors.As still find err.
func Reword(words string, err error) error { return reworded{words, err} }

type reworded struct {
	words string
	err   error
}

func (r reworded) Error() string { return r.words }
func (r reworded) Unwrap() error { return r.err }
