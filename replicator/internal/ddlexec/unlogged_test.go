package ddlexec

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCallsWeekWithoutMode(t *testing.T) {
	for text, want := range map[string]bool{
		"INT AS (WEEK(d))":                      true,
		"INT AS (week (IFNULL(d, e)))":          true,
		"INT AS (IF(WEEK(d) > 1, 1, 0))":        true,
		"INT AS (WEEK(d, 3) + WEEK(e))":         true,
		"INT AS (WEEK(DATE(d), 3))":             false,
		"DATE AS (d + INTERVAL 1 WEEK)":         false,
		"INT AS (YEARWEEK(d)) COMMENT 'WEEK()'": false,
		"),":                                    false,
	} {
		assert.Equal(t, want, callsWeekWithoutMode(text), text)
	}
}
