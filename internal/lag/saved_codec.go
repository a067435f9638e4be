package lag

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/truelag/truelag/internal/reading"
)

// number names a field within its message.
type number = protowire.Number

// codec moves fields to the saved form, or back from it. A field with the zero value is left out.
type codec struct {
	restoring bool
	records   Saved
	epoch     time.Time // truelag's own times are saved as the time since then
	nodes     table[node]
	links     table[link]
	episodes  map[string]*Episode // by ID; only when restoring

	now    time.Time // only when saving
	out    []byte    // the record that is being written
	prefix string    // of the keys of the records that the present object adds

	fields []field // of the message that is being read, and before those, of the messages that hold it
	start  int     // where in fields that message begins
	err    error   // the first
}

// field is one field as it was read. Its wire type decides which of the two values it has.
type field struct {
	number  number
	integer uint64
	bytes   []byte
}

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// require refuses a state on which the Tracker could not work.
func (c *codec) require(holds bool, otherwise string) {
	if c.restoring && !holds {
		c.fail(errors.New(otherwise))
	}
}

// write returns a new record with the fields that code lists.
func (c *codec) write(code func()) []byte {
	outer := c.out
	c.out = []byte{}
	code()
	record := c.out
	c.out = outer
	return record
}

// nest writes a message inside the present one.
func (c *codec) nest(n number, code func()) {
	c.out = protowire.AppendTag(c.out, n, protowire.BytesType)
	c.out = append(c.out, 0) // most lengths take one byte
	start := len(c.out)
	code()
	var buffer [10]byte
	length := protowire.AppendVarint(buffer[:0], uint64(len(c.out)-start))
	c.out = slices.Replace(c.out, start-1, start, length...)
}

// read lets code find its fields in a message.
func (c *codec) read(message []byte, code func()) {
	outer, start := c.start, len(c.fields)
	for len(message) > 0 {
		n, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			c.fail(protowire.ParseError(size))
			break
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		f := field{number: n}
		switch kind {
		case protowire.VarintType:
			f.integer, _ = protowire.ConsumeVarint(message[tagSize:])
		case protowire.BytesType:
			f.bytes, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		c.fields = append(c.fields, f)
		message = message[size:]
	}
	c.start = start
	code()
	c.start, c.fields = outer, c.fields[:start]
}

func (c *codec) readRecord(key string, code func()) {
	record, ok := c.records[key]
	if !ok {
		c.fail(fmt.Errorf("the record %.100q is missing", key))
		return
	}
	c.read(record, code)
}

func (c *codec) find(n number) (field, bool) {
	for _, f := range c.fields[c.start:] {
		if f.number == n {
			return f, true
		}
	}
	return field{}, false
}

// eachMessage reads each message that has this number, in order.
func (c *codec) eachMessage(n number, code func()) {
	for i := c.start; i < len(c.fields); i++ {
		if c.fields[i].number == n {
			c.read(c.fields[i].bytes, code)
		}
	}
}

func (c *codec) writeInteger(n number, v int64) {
	c.out = protowire.AppendTag(c.out, n, protowire.VarintType)
	c.out = protowire.AppendVarint(c.out, protowire.EncodeZigZag(v))
}

func integer[T ~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64](c *codec, n number, v *T) {
	switch {
	case c.restoring:
		f, _ := c.find(n)
		*v = T(protowire.DecodeZigZag(f.integer))
	case *v != 0:
		c.writeInteger(n, int64(*v))
	}
}

func (c *codec) flag(n number, v *bool) {
	switch {
	case c.restoring:
		_, *v = c.find(n)
	case *v:
		c.writeInteger(n, 1)
	}
}

func (c *codec) seconds(n number, v *reading.Seconds) {
	bits := math.Float64bits(float64(*v))
	integer(c, n, &bits)
	*v = reading.Seconds(math.Float64frombits(bits))
}

func (c *codec) maybeSeconds(n number, v *reading.Maybe[reading.Seconds]) {
	maybe(c, n, v, func(s *reading.Seconds, c *codec) { c.seconds(1, s) })
}

// instant codes a time on truelag's own clock.
func (c *codec) instant(n number, v *time.Time) {
	if !c.restoring {
		if !v.IsZero() {
			c.writeInteger(n, int64(v.Sub(c.epoch)))
		}
		return
	}
	if f, ok := c.find(n); ok {
		*v = c.epoch.Add(time.Duration(protowire.DecodeZigZag(f.integer)))
	}
}

// wallTime codes a time that keeps its date, however long truelag was down: one from a server's clock, or one shown to people.
func (c *codec) wallTime(n number, v *time.Time) {
	if !c.restoring && v.IsZero() {
		return
	}
	message(c, n, v, func(v *time.Time, c *codec) {
		seconds, nanoseconds, isUTC := v.Unix(), v.Nanosecond(), v.Location() == time.UTC
		integer(c, 1, &seconds)
		integer(c, 2, &nanoseconds)
		c.flag(3, &isUTC)
		if !c.restoring {
			return
		}
		*v = time.Unix(seconds, int64(nanoseconds))
		if isUTC {
			*v = v.UTC()
		}
	})
}

// fixed codes bytes of a length that never varies.
func (c *codec) fixed(n number, v []byte) {
	if !c.restoring {
		c.out = protowire.AppendBytes(protowire.AppendTag(c.out, n, protowire.BytesType), v)
		return
	}
	f, _ := c.find(n)
	copy(v, f.bytes)
}

func text[T ~string](c *codec, n number, v *T) {
	switch {
	case c.restoring:
		f, _ := c.find(n)
		*v = T(f.bytes)
	case *v != "":
		c.out = protowire.AppendString(protowire.AppendTag(c.out, n, protowire.BytesType), string(*v))
	}
}

// enumeration is a type whose values have names.
type enumeration interface {
	fmt.Stringer
	encoding.TextUnmarshaler
}

// name codes a value by its name, so that a release may add values in any place. One that is not known stays as it is.
func (c *codec) name(n number, v enumeration) {
	name := v.String()
	text(c, n, &name)
	if c.restoring {
		_ = v.UnmarshalText([]byte(name))
	}
}

func message[T any](c *codec, n number, v *T, code func(*T, *codec)) {
	if c.restoring {
		c.eachMessage(n, func() { code(v, c) })
		return
	}
	start := len(c.out)
	c.nest(n, func() { code(v, c) })
	isEmpty := len(c.out) == start+protowire.SizeTag(n)+1
	if isEmpty {
		c.out = c.out[:start]
	}
}

func maybe[T any](c *codec, n number, v *reading.Maybe[T], code func(*T, *codec)) {
	switch {
	case c.restoring:
		c.eachMessage(n, func() {
			v.Known = true
			code(&v.Value, c)
		})
	case v.Known:
		c.nest(n, func() { code(&v.Value, c) })
	}
}

// optional codes what a pointer points to. It must be the only pointer to that.
func optional[T any](c *codec, n number, v **T, code func(*T, *codec)) {
	switch {
	case c.restoring:
		c.eachMessage(n, func() {
			*v = new(T)
			code(*v, c)
		})
	case *v != nil:
		c.nest(n, func() { code(*v, c) })
	}
}

// list codes a slice. When restoring, it appends to it.
func list[S ~[]T, T any](c *codec, n number, v *S, code func(*T, *codec)) {
	if c.restoring {
		c.eachMessage(n, func() {
			var zero T
			*v = append(*v, zero)
			code(&(*v)[len(*v)-1], c)
		})
		return
	}
	for i := range *v {
		c.nest(n, func() { code(&(*v)[i], c) })
	}
}

// array codes a slice whose length is fixed.
func array[T any](c *codec, n number, v []T, code func(*T, *codec)) {
	if !c.restoring {
		list(c, n, &v, code)
		return
	}
	var items []T
	list(c, n, &items, code)
	copy(v, items)
}

// addRecord gives bytes a record of their own, and returns its key.
func (c *codec) addRecord(name string, part int64, record []byte) string {
	key := c.prefix + "/" + name + "/" + strconv.FormatInt(part, 10)
	for c.records[key] != nil {
		key += "+" // a former member, or a dropped link, has the same name
	}
	c.records[key] = record
	return key
}

// longList codes a slice whose older items seldom change. Neighbours with the same part go to a record of their own, and only
// the last part stays in the present record. It takes two numbers: n and n+1.
func longList[T any](c *codec, n number, name string, v *[]T, part func(int) int64, code func(*T, *codec)) {
	var keys []string
	if c.restoring {
		list(c, n, &keys, codeText)
		for _, key := range keys {
			c.readRecord(key, func() { list(c, 1, v, code) })
		}
		list(c, n+1, v, code)
		return
	}
	start := 0
	for end := 1; end < len(*v); end++ {
		if part(end) != part(start) {
			items := (*v)[start:end]
			keys = append(keys, c.addRecord(name, part(start), c.write(func() { list(c, 1, &items, code) })))
			start = end
		}
	}
	last := (*v)[start:]
	list(c, n, &keys, codeText)
	list(c, n+1, &last, code)
}

func codeText(v *string, c *codec)       { text(c, 1, v) }
func codeInstant(v *time.Time, c *codec) { c.instant(1, v) }
func codeFlag(v *bool, c *codec)         { c.flag(1, v) }

func codeInteger[T ~int64 | ~uint32 | ~uint64](v *T, c *codec) { integer(c, 1, v) }
