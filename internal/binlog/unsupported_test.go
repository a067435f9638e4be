package binlog_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
)

// The lab has no MariaDB 12.3. A file name of its kind, and another plugin that go-mysql lacks, stand in for it.
func TestWhatCannotBeReadIsNamed(t *testing.T) {
	t.Parallel()
	plugins := filepath.Join(filepath.Dir(lab.MySQL57.Tool(t, "mysql")), "../lib/plugin")
	s := lab.Start(t, lab.MySQL57, "--plugin-load=auth_test_plugin.so", "--plugin-dir="+plugins)

	inInnoDB := position.Position{GTIDs: s.GTIDs(), File: position.File{Name: "binlog-000001.ibb"}}
	_, err := binlog.Dial(t.Context(), s.Options(), binlog.Request{From: inInnoDB})
	assert.ErrorIs(t, err, binlog.ErrNoOffsets)

	s.Exec("CREATE USER other IDENTIFIED WITH test_plugin_server AS 'secret'")
	assert.Len(t, fetch(t, s, binlog.Request{From: inInnoDB, ByGTID: true}), 1, "GTIDs need no offset")

	other := s.Options()
	other.User, other.Password = "other", "secret"
	assert.ErrorContains(t, binlog.LogIn(t.Context(), other), "logs in with the auth_test_plugin plugin; use an account with")
}
