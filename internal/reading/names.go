package reading

import (
	"fmt"
	"slices"
)

// Names spells the values of an enumeration, in order.
type Names[T ~uint8] []string

// Parse sets into to the value that text names.
func (n Names[T]) Parse(text []byte, into *T) error {
	i := slices.Index(n, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of %q", text, []string(n))
	}
	*into = T(i)
	return nil
}
