package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/replicator"
)

func TestVerdictCountsRows(t *testing.T) {
	for rows, want := range map[int64]string{0: " 0 rows in", 1: " 1 row in", 30000: " 30,000 rows in"} {
		result := verifyResult{last: replicator.VerifyProgress{Rows: rows, Tables: 1}}
		assert.Contains(t, result.verdict(), want)
	}
}
