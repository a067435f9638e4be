package reading

import (
	"fmt"
	"slices"
)

// Names lists the names of an enumeration's values, in the order of the values.
type Names[T ~uint8] []string

// Parse finds the value that text names, and stores it in *into.
func (n Names[T]) Parse(text []byte, into *T) error {
	i := slices.Index(n, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of %q", text, []string(n))
	}
	*into = T(i)
	return nil
}
