package binlog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/binlog"
	"github.com/truelag/truelag/internal/binlog/remote"
	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/position"
)

// The lab has no MariaDB 12.3. A file name of its kind stands in for it.
func TestWhatCannotBeReadIsNamed(t *testing.T) {
	t.Parallel()
	s := lab.Start(t, lab.MySQL57)

	inInnoDB := position.Position{GTIDs: s.GTIDs(), File: position.File{Name: "binlog-000001.ibb"}}
	_, err := remote.Dial(t.Context(), s.Options(), remote.Request{From: inInnoDB})
	assert.ErrorIs(t, err, binlog.ErrNoOffsets)

	s.Exec("CREATE DATABASE later")
	assert.Len(t, fetch(t, s, remote.Request{From: inInnoDB, ByGTID: true}), 1, "GTIDs need no offset")
}
