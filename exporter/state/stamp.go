package state

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/truelag/truelag/internal/lag"
)

// Stamp is a moment on two clocks. The wall clock can be stepped. The time since boot cannot, but holds for one boot only.
type Stamp struct {
	Wall      time.Time     `json:"wall"`
	Boot      string        `json:"boot"` // It names the boot, and is empty if the system does not tell.
	SinceBoot time.Duration `json:"since_boot"`
}

// bootID also names the time namespace's offsets, because a container may have a time since boot of its own.
var bootID = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // An older kernel has no time namespaces.
	return strings.Join(strings.Fields(string(id)+" "+string(offsets)), " ")
})

func stampOf(at time.Time) Stamp {
	var sinceBoot unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot); err != nil {
		return Stamp{Wall: at.Round(0)}
	}
	return Stamp{Wall: at.Round(0), Boot: bootID(), SinceBoot: time.Duration(sinceBoot.Nano()) - time.Since(at)}
}

// Elapsed returns the time from the stamp until now.
func (s Stamp) Elapsed(now time.Time) lag.Downtime { return s.until(stampOf(now)) }

func (s Stamp) until(now Stamp) lag.Downtime {
	if s.Boot != "" && s.Boot == now.Boot && now.SinceBoot >= s.SinceBoot {
		return lag.Downtime{Length: now.SinceBoot - s.SinceBoot, Exact: true}
	}
	return lag.Downtime{Length: max(0, now.Wall.Sub(s.Wall))}
}

func writeStamp(tx *bolt.Tx, section string, stamp Stamp) error {
	record, err := json.Marshal(stamp)
	if err != nil {
		return err
	}
	return tx.Bucket(stampsBucket).Put([]byte(section), pack([]byte(section), record))
}

func readStamp(tx *bolt.Tx, section string) (stamp Stamp, err error) {
	record, err := unpack([]byte(section), tx.Bucket(stampsBucket).Get([]byte(section)))
	if err != nil {
		return stamp, err
	}
	err = json.Unmarshal(record, &stamp)
	return stamp, err
}
