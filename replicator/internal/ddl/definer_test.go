package ddl

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAlteredEventsGetADefiner(t *testing.T) {
	for _, c := range []struct{ text, host, want string }{
		{"ALTER EVENT e DISABLE", "%", "ALTER DEFINER = `a``b`@`%` EVENT e DISABLE"},
		{"alter/* c */event e DO SELECT CURRENT_USER", "%", "alter/* c */ DEFINER = `a``b`@`%` event e DO SELECT CURRENT_USER"},
		{"ALTER DEFINER=current_user ( ) EVENT e DISABLE", "%", "ALTER DEFINER= `a``b`@`%` EVENT e DISABLE"},
		{"ALTER DEFINER = CURRENT_ROLE EVENT e DISABLE", "", "ALTER DEFINER = `a``b` EVENT e DISABLE"},
		{"SET STATEMENT sql_mode = '' FOR ALTER EVENT e DISABLE", "%", "SET STATEMENT sql_mode = '' FOR ALTER DEFINER = `a``b`@`%` EVENT e DISABLE"},
		{"ALTER DEFINER = `current_user`@h EVENT e DISABLE", "%", "ALTER DEFINER = `current_user`@h EVENT e DISABLE"},
		{"ALTER DEFINER = event@event EVENT e DISABLE", "%", "ALTER DEFINER = event@event EVENT e DISABLE"},
		{"ALTER TABLE event ADD n INT", "%", "ALTER TABLE event ADD n INT"},
		{"DROP EVENT e", "%", "DROP EVENT e"},
	} {
		s := Parse(c.text, "d", Dialect{})
		s.SetDefiner("a`b", c.host)
		assert.Equal(t, c.want, strings.Join(strings.Fields(s.Text()), " "))
	}
}
