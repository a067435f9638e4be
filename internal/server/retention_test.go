package server

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/reading"
)

func TestRetentionGoesByTheSettingInForce(t *testing.T) {
	for name, c := range map[string]struct {
		variables variables
		setting   string
		expiry    reading.Seconds
	}{
		"5.7":         {variables{"expire_logs_days": "7"}, "expire_logs_days", 7 * 86400},
		"8.0 by days": {variables{"expire_logs_days": "1", "binlog_expire_logs_seconds": "0"}, "expire_logs_days", 86400},
		"MariaDB":     {variables{"expire_logs_days": "0.500000", "binlog_expire_logs_seconds": "43200"}, "binlog_expire_logs_seconds", 43200},
		"no expiry":   {variables{"expire_logs_days": "0", "max_binlog_total_size": "0"}, "", reading.Never},
		"no purge":    {variables{"binlog_expire_logs_seconds": "60", "binlog_expire_logs_auto_purge": "OFF"}, "", reading.Never},
	} {
		assert.Equal(t, Retention{Retention: reading.Retention{Expiry: c.expiry}, Setting: c.setting}, c.variables.retention(), name)
	}
	for _, limit := range sizeLimits {
		kept := variables{"binlog_expire_logs_seconds": "60", limit: "100"}.retention()
		assert.ErrorContains(t, kept.Unknown, limit)
	}
}

func TestRDSIsKnownWithoutAGrant(t *testing.T) {
	for _, v := range []variables{{"basedir": "/rdsdbbin/mysql-8.0.36.R2/"}, {"datadir": "/rdsdbdata/db/"}, {"aurora_version": "3.05.2"}} {
		onRDS, err := isRDS(t.Context(), nil, v)
		assert.NoError(t, err)
		assert.True(t, onRDS, v)
	}
}
