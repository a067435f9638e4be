package relay

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCheck(t *testing.T) {
	assert.NoError(t, Check(filepath.Join(t.TempDir(), "yet/to/be/made"), Owner{}))
	assert.ErrorContains(t, Check("/proc/sys/relay", Owner{}), "cannot write to /proc/sys", "not even root can")
}
