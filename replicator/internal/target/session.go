package target

import "context"

// ownSettings are the variables that Imitate may change, with the values that a Conn otherwise has.
const ownSettings = "time_zone = '+00:00', sql_mode = " + StrictMode +
	", lc_time_names = DEFAULT, default_week_format = DEFAULT, div_precision_increment = DEFAULT"

// Imitate calls write with the session set like one of the source's, and then sets it back. It first sends what is queued.
// The assignments are those of a SET statement. Write must leave nothing queued that still has to be sent.
func (c *Conn) Imitate(ctx context.Context, assignments string, write func() error) error {
	c.Queue("SET " + assignments)
	err := c.Flush(ctx)
	if err == nil {
		c.imitates = true
		err = write()
		c.imitates = false
	}
	c.Discard()
	if restoreErr := c.Exec(ctx, "SET "+ownSettings); restoreErr != nil {
		return restoreErr
	}
	return err
}

// Imitates reports whether the session has another time zone than UTC, or another sql_mode than StrictMode.
func (c *Conn) Imitates() bool { return c.imitates }

// UseCharset makes the server read the statements that are queued after it in a character set.
func (c *Conn) UseCharset(name string) {
	if c.queuedCharset != name {
		c.Queue("SET character_set_client = " + name)
		c.queuedCharset = name
		c.charsetSent = false
	}
}
