package binlog

import "bytes"

// Settings are the session variables that MySQL logs with a BEGIN, as far as they bear on the value of an expression.
// They are those of the transaction's first statement. A Reader returns one pointer for equal Settings.
type Settings struct {
	SQLMode uint64
	// TimeZone is empty if that statement had not used the time zone.
	TimeZone string
	// TimeNames is the number of lc_time_names. English is 0.
	TimeNames uint16
}

// settingsCache spares most transactions the work of parsing their BEGIN.
type settingsCache struct {
	lastVars []byte
	last     *Settings
	byValue  map[Settings]*Settings
}

// maxCachedSettings is far more than a real workload has. It bounds the memory that a damaged log can take.
const maxCachedSettings = 1024

func (c *settingsCache) parse(vars []byte, mariaDB bool) *Settings {
	if c.last != nil && bytes.Equal(vars, c.lastVars) {
		return c.last
	}
	st := Statement{Session: Session{MariaDB: mariaDB}}
	st.readVars(vars)
	key := Settings{SQLMode: st.Session.SQLMode, TimeZone: st.Session.TimeZone, TimeNames: st.Session.TimeNames}
	if c.byValue == nil || len(c.byValue) > maxCachedSettings {
		c.byValue = map[Settings]*Settings{}
	}
	if c.byValue[key] == nil {
		c.byValue[key] = new(key)
	}
	c.last = c.byValue[key]
	c.lastVars = append(c.lastVars[:0], vars...)
	return c.last
}
