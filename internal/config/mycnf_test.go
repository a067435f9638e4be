package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

// my_print_defaults shares its option reader with the mysql client.
func TestValuesAreReadAsMySQLReadsThem(t *testing.T) {
	tool := lab.MySQL57.Tool(t, "my_print_defaults")
	for _, value := range []string{
		`plain`, `"a# ; $ @b"`, `'single "quoted"' # comment`, `un;quoted$@`, `cut#here`, `  spaced  out  `, `" kept "`, `a=b==`,
		`back\slash\d`, `"esc\"aped#"`, `"\\"`, `tab\tbed`, `trailing\`, `"unclosed # x`, `it's # not a comment`, `""`, `"a"b"`, `!bang`, `é€`,
	} {
		path := lab.WriteFile(t, "my.cnf", "[client]\npassword = "+value+"\n")
		printed := lab.Output(t, lab.Command(t, tool, "--defaults-file="+path, "--show", "client"))
		want, _, _ := strings.Cut(strings.TrimPrefix(printed, "--password="), "\n")
		options := clientOptions{}
		require.NoError(t, options.read(path, 0))
		assert.Equal(t, want, options["password"], value)
	}
}
