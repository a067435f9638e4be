package binlog

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// latin1ToUTF8 converts text as a server does. Its latin1 is Windows-1252, in which each of the five unused bytes
// stands for the control character of the same number.
func latin1ToUTF8(text []byte) []byte {
	converted := make([]byte, 0, len(text))
	for _, b := range text {
		r := charmap.Windows1252.DecodeByte(b)
		if r == utf8.RuneError {
			r = rune(b)
		}
		converted = utf8.AppendRune(converted, r)
	}
	return converted
}
