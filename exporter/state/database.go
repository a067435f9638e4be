package state

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/klauspost/compress/zstd"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// Each section is a bucket of its name. These two buckets are not sections.
var (
	// metaBucket has the format, as decimal text under formatKey. No later format may move or change that.
	metaBucket = []byte("meta")
	formatKey  = []byte("format")
	// stampsBucket has each section's Stamp.
	stampsBucket = []byte("stamps")
)

// lockWait lets a truelag that is shutting down finish.
const lockWait = time.Second

// database is a bbolt file whose damage shows as errDamaged. bbolt itself panics, or touches memory that is not mapped.
type database struct {
	*bolt.DB
	file *os.File
}

// openDatabase first checks an existing file without writing to it.
func openDatabase(path string) (*database, error) {
	info, err := os.Stat(path)
	if err == nil && info.Size() > 0 {
		db, err := openBolt(path, true, (*database).verify)
		if err != nil {
			return nil, err
		}
		_ = db.Close() // Nothing was written.
	}
	return openBolt(path, false, (*database).prepare)
}

func openBolt(path string, readOnly bool, then func(*database) error) (*database, error) {
	db := &database{}
	options := &bolt.Options{Timeout: lockWait, ReadOnly: readOnly, PreLoadFreelist: true, FreelistType: bolt.FreelistMapType}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (*os.File, error) {
		file, err := os.OpenFile(name, flag, mode)
		db.file = cmp.Or(db.file, file) // bbolt also opens its copies this way.
		return file, err
	}
	err := guard(func() (err error) {
		db.DB, err = bolt.Open(path, 0o600, options)
		return explainOpen(err)
	})
	if err == nil {
		err = then(db)
	}
	if err != nil {
		db.abandon()
		return nil, err
	}
	return db, nil
}

// explainOpen sorts bbolt's errors. Any that does not come from the system is about the file's contents.
func explainOpen(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	_, isSystemError := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil || isSystemError:
		return err
	case errors.Is(err, bolterrors.ErrTimeout):
		return ErrInUse
	case errors.Is(err, bolterrors.ErrVersionMismatch):
		return ErrNewerFormat
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}

// abandon gives up the file and its lock. After a panic bbolt may hold its own mutexes for ever, so it is not asked to.
func (db *database) abandon() {
	if db.file != nil {
		_ = syscall.Flock(int(db.file.Fd()), syscall.LOCK_UN) // The mapping would keep the lock.
		_ = db.file.Close()
	}
}

func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, isBadAccess := cause.(runtime.Error); isBadAccess {
			// The runtime's own words would read like a crash.
			cause = "it is cut short, or refers to data that it does not have"
		}
		if cause != nil {
			err = fmt.Errorf("%w: %.200v", errDamaged, cause)
		}
	}()
	return use()
}

func (db *database) view(use func(*bolt.Tx) error) error {
	if db == nil {
		return bolterrors.ErrDatabaseNotOpen
	}
	return guard(func() error { return db.View(use) })
}

func (db *database) update(use func(*bolt.Tx) error) error {
	return guard(func() error { return db.Update(use) })
}

// verify checks the format, every record, and that no page is both free and in use.
func (db *database) verify() error {
	return db.view(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first == nil {
			return nil // The process that made it was killed at once.
		}
		// bbolt's own check goes last. It runs in a goroutine of its own, where a wild pointer would end the process.
		for _, check := range []func(*bolt.Tx) error{checkFormat, checkRecords, checkPageSizes} {
			if err := check(tx); err != nil {
				return err
			}
		}
		var damage error
		for err := range tx.Check(bolt.WithKVStringer(unprinted{})) {
			damage = cmp.Or(damage, fmt.Errorf("%w: %.200s", errDamaged, err.Error()))
		}
		return damage
	})
}

// unprinted keeps bbolt from reading a damaged key in order to print it.
type unprinted struct{}

func (unprinted) KeyToString([]byte) string   { return "" }
func (unprinted) ValueToString([]byte) string { return "" }

// checkRecords also looks each key up, which reads the pages that lead to it.
func checkRecords(tx *bolt.Tx) error {
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		return bucket.ForEach(func(key, _ []byte) error {
			if !isWhole(key, bucket.Get(key)) && !bytes.Equal(name, metaBucket) {
				return fmt.Errorf("%w: a record of %.100q is not as it was written", errDamaged, name)
			}
			return nil
		})
	})
}

func checkPageSizes(tx *bolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 0; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			id += page.OverflowCount
		}
		if id >= pages {
			return fmt.Errorf("%w: page %d runs past the end", errDamaged, page.ID)
		}
	}
	return nil
}

func checkFormat(tx *bolt.Tx) error {
	var format int
	if meta := tx.Bucket(metaBucket); meta != nil {
		format, _ = strconv.Atoi(string(meta.Get(formatKey)))
	}
	switch {
	case format > Format:
		return fmt.Errorf("%w, in format %d; this one knows format %d", ErrNewerFormat, format, Format)
	case format < 1 || tx.Bucket(stampsBucket) == nil:
		return fmt.Errorf("%w: it has no format", errDamaged)
	}
	return nil
}

// prepare also proves that the file can be written.
func (db *database) prepare() error {
	_ = db.file.Chmod(0o600) // A volume or a copy may have widened the mode. Only the owner can narrow it again.
	return db.update(func(tx *bolt.Tx) error {
		if _, err := tx.CreateBucketIfNotExists(stampsBucket); err != nil {
			return err
		}
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		return meta.Put(formatKey, []byte(strconv.Itoa(Format)))
	})
}

// A value is a CRC-32 of its key and of the rest, and then the record as a Zstandard frame. bbolt has no checksum of its own for values.

// The options are valid, so there is no error. They keep the encoder's memory small.
var encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
	zstd.WithWindowSize(256<<10), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))

func checksum(key, compressed []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, compressed)
}

func pack(key, record []byte) []byte {
	compressed := encoder.EncodeAll(record, nil)
	return append(binary.BigEndian.AppendUint32(nil, checksum(key, compressed)), compressed...)
}

func isWhole(key, value []byte) bool {
	return len(value) > crc32.Size && binary.BigEndian.Uint32(value) == checksum(key, value[crc32.Size:])
}

func unpack(key, value []byte) ([]byte, error) {
	if !isWhole(key, value) {
		return nil, fmt.Errorf("%w: the record %.100q is not as it was written", errDamaged, key)
	}
	return zstd.DecodeTo(nil, value[crc32.Size:])
}
