package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATildeInTheStoragePathIsTheHomeDirectory(t *testing.T) {
	t.Setenv("HOME", "/home/dba")
	for path, want := range map[string]string{"~": "/home/dba", "~/x": "/home/dba/x", "x/~": "x/~", "/var/x": "/var/x"} {
		dir, err := (&storageFlag{path: path, isGiven: true}).directory()
		require.NoError(t, err)
		assert.Equal(t, want, dir)
	}
	_, err := (&storageFlag{path: "~other/x", isGiven: true}).directory()
	assert.ErrorContains(t, err, "give the full path")
}
