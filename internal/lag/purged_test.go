package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/truelag/truelag/internal/position"
	"github.com/truelag/truelag/internal/reading"
)

// stopInFirstFile returns a world whose replica goes by offset, and has stopped in a file that its source has then purged.
func stopInFirstFile() *world {
	w := newWorld()
	w.change = func(c *reading.Channel) {
		stopped, place := reading.Thread{State: reading.ThreadStopped}, position.Position{File: position.File{Name: "bin.000001", Offset: 500}}
		*c = reading.Channel{Source: c.Source, Receiver: stopped, Applier: stopped, Received: place, Applied: place}
	}
	w.stepInFile("bin.000003")
	w.stepInFile("bin.000003")
	w.ObserveOldestBinlog("source", reading.OldestBinlog{File: position.File{Name: "bin.000002", Offset: 4}}, w.now())
	return w
}

func (w *world) stepInFile(name string) ReplicaStatus {
	w.ObserveFile("source", position.File{Name: name, Offset: 900}, at(w.tick+1))
	return w.step(0, 0, 0)
}

func TestAPurgeIsRememberedAcrossARestart(t *testing.T) {
	w := stopInFirstFile()
	r := w.restart(t, 10, 0, 0, 0)
	assert.True(t, r.NeedsPurged)
	assert.Equal(t, reading.Some[reading.Seconds](0), r.Headroom)
}

func TestAPurgeIsForgottenWhenTheBinlogIsReset(t *testing.T) {
	w := stopInFirstFile()
	assert.True(t, w.stepInFile("bin.000003").NeedsPurged)
	assert.True(t, w.Needs("source", w.now()).OldestBinlog)

	assert.False(t, w.stepInFile("bin.000001").NeedsPurged)
	assert.False(t, w.Needs("source", w.now()).OldestBinlog)
}
