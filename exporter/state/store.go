// Package state keeps what truelag remembers in one bbolt file, so that a restart loses nothing.
//
// The file has sections, and a section has records. The package does not know what is in a record. It writes only those
// that have changed, proves each by a checksum, and says how long ago a section was written.
package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"
	bolt "go.etcd.io/bbolt"

	"github.com/truelag/truelag/internal/lag"
)

// Format is the version of the file, and of all that is in it.
const Format = lag.SavedFormat

// FileName is the file's name in the storage directory.
const FileName = "state.db"

var (
	// ErrInUse is the error for a file that another process has open.
	ErrInUse = errors.New("another truelag is using it")
	// ErrNewerFormat is the error for a file that a later release has written. It is left as it is.
	ErrNewerFormat = errors.New("a newer truelag has written it")
	errDamaged     = errors.New("it is damaged")
)

// Records are the contents of a section, by key.
type Records = map[string][]byte

// Section is a named set of records, as they were at one time.
type Section struct {
	Name    string
	Records Records
	At      time.Time
}

// Store is an open state file. It is safe for concurrent use.
type Store struct {
	dir string
	log zerolog.Logger

	mu sync.Mutex
	db *database // nil after a damaged file could not be replaced
	// written has a hash of each record on disk, for the sections that have been read or written.
	written map[string]map[string]uint64
}

// Open opens the state file in a directory, and makes both if need be. It sets a damaged file aside, and starts a new one.
func Open(dir string, log zerolog.Logger) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Store{dir: dir, log: log}
	err := s.open()
	if errors.Is(err, errDamaged) {
		err = s.replace(err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.path(), err)
	}
	return s, nil
}

// Dir returns the storage directory.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path() string { return filepath.Join(s.dir, FileName) }

func (s *Store) open() (err error) {
	s.written = map[string]map[string]uint64{}
	s.db, err = openDatabase(s.path())
	return err
}

// replace moves a damaged file out of the way, and opens a new one.
func (s *Store) replace(damage error) error {
	aside := s.asidePath()
	if err := os.Rename(s.path(), aside); err != nil {
		return fmt.Errorf("%w, and cannot be set aside: %w", damage, err)
	}
	s.log.Error().Err(damage).Str("kept_as", aside).Msg("the state file is damaged; a new one is started")
	return s.open()
}

// asidePath returns a name that no file has yet.
func (s *Store) asidePath() string {
	base := s.path() + ".damaged-" + time.Now().UTC().Format("20060102T150405Z")
	path := base
	for i := 2; exists(path); i++ {
		path = base + "-" + strconv.Itoa(i)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// KeepCopy is for a section whose records are whole, and yet make no sense. It keeps a copy of the file before they are overwritten.
func (s *Store) KeepCopy() (path string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path = s.asidePath()
	return path, s.db.view(func(tx *bolt.Tx) error { return tx.CopyFile(path, 0o600) })
}

// Read returns a section's records, and when they were taken. A section that was never written has none.
func (s *Store) Read(name string) (Records, Stamp, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := Records{}
	var stamp Stamp
	err := s.db.view(func(tx *bolt.Tx) (err error) {
		bucket := tx.Bucket([]byte(name))
		if bucket == nil {
			return nil
		}
		stamp, err = readStamp(tx, name)
		if err != nil {
			return err
		}
		return bucket.ForEach(func(key, value []byte) (err error) {
			records[string(key)], err = unpack(key, value)
			return err
		})
	})
	if err != nil {
		return nil, Stamp{}, err
	}
	s.written[name] = hashes(records)
	return records, stamp, nil
}

func hashes(records Records) map[string]uint64 {
	all := make(map[string]uint64, len(records))
	for key, record := range records {
		all[key] = xxhash.Sum64(record)
	}
	return all
}

// Write replaces sections, all or none. They are on disk when it returns.
func (s *Store) Write(sections ...Section) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	err := s.ensureInPlace()
	if err == nil {
		err = s.write(sections)
	}
	if !errors.Is(err, errDamaged) {
		return err
	}
	if s.db != nil {
		s.db.abandon()
		s.db = nil
	}
	if err := s.replace(err); err != nil {
		return err
	}
	return s.write(sections)
}

func (s *Store) write(sections []Section) error {
	now := make([]map[string]uint64, len(sections))
	for i, section := range sections {
		now[i] = hashes(section.Records)
	}
	err := s.db.update(func(tx *bolt.Tx) error {
		for i, section := range sections {
			if err := writeSection(tx, section, s.written[section.Name], now[i]); err != nil {
				return err
			}
		}
		return nil
	})
	for i, section := range sections {
		s.written[section.Name] = now[i]
		if err != nil {
			delete(s.written, section.Name) // A commit that fails may still have reached the disk.
		}
	}
	return err
}

// writeSection writes the records whose hashes differ, and deletes those that are gone. If before is nil, it writes all.
func writeSection(tx *bolt.Tx, section Section, before, now map[string]uint64) error {
	name := []byte(section.Name)
	if before == nil && tx.Bucket(name) != nil {
		if err := tx.DeleteBucket(name); err != nil {
			return err
		}
	}
	bucket, err := tx.CreateBucketIfNotExists(name)
	if err != nil {
		return err
	}
	for key := range before {
		if _, isKept := now[key]; !isKept {
			err = errors.Join(err, bucket.Delete([]byte(key)))
		}
	}
	for key, hash := range now {
		if old, ok := before[key]; !ok || old != hash {
			err = errors.Join(err, bucket.Put([]byte(key), pack([]byte(key), section.Records[key])))
		}
	}
	return errors.Join(err, writeStamp(tx, section.Name, stampOf(section.At)))
}

// Prune deletes the sections that are not in use, and have not been written for longer than life.
func (s *Store) Prune(life time.Duration, inUse func(section string) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var expired []string
	err := s.db.view(func(tx *bolt.Tx) error {
		return tx.Bucket(stampsBucket).ForEach(func(name, _ []byte) error {
			stamp, err := readStamp(tx, string(name))
			if !inUse(string(name)) && stamp.Elapsed(time.Now()).Length > life {
				expired = append(expired, string(name))
			}
			return err
		})
	})
	if err != nil || len(expired) == 0 {
		return err
	}
	return s.db.update(func(tx *bolt.Tx) (err error) {
		for _, name := range expired {
			delete(s.written, name)
			err = errors.Join(err, tx.DeleteBucket([]byte(name)), tx.Bucket(stampsBucket).Delete([]byte(name)))
		}
		return err
	})
}

// Close lets another truelag open the file.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
