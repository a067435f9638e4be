package remote_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/lab"
)

// The lab has no PARSEC. Another plugin that go-mysql lacks stands in for it.
func TestALoginPluginThatIsLackingIsNamed(t *testing.T) {
	t.Parallel()
	plugins := filepath.Join(filepath.Dir(lab.MySQL57.Tool(t, "mysql")), "../lib/plugin")
	s := lab.Start(t, lab.MySQL57, "--plugin-load=auth_test_plugin.so", "--plugin-dir="+plugins)
	s.Exec("CREATE USER other IDENTIFIED WITH test_plugin_server AS 'secret'")

	other := s.Options()
	other.User = "other"
	other.Password = "secret"
	assert.ErrorContains(t, remote.LogIn(t.Context(), other), "logs in with the auth_test_plugin plugin; use an account with")
}
