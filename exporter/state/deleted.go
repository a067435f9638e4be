package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

var errReplaced = errors.New("another file has taken its place; stop any other truelag that uses the directory, and restart this one")

// ensureInPlace makes the file again if it has been deleted. Writes to a deleted file succeed, but no restart would find them.
func (s *Store) ensureInPlace() error {
	opened, err := s.db.file.Stat()
	if err != nil {
		return err
	}
	inPlace, err := os.Stat(s.path())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return s.recreate(opened.Size())
	case err != nil:
		return err
	case !os.SameFile(opened, inPlace):
		return fmt.Errorf("%s: %w", s.path(), errReplaced)
	}
	return nil
}

// recreate copies the open file, because that also has the sections that are not being written now.
func (s *Store) recreate(size int64) error {
	if err := s.copyIntoPlace(io.NewSectionReader(s.db.file, 0, size)); err != nil {
		return fmt.Errorf("the state file was deleted, and cannot be made again: %w", err)
	}
	s.log.Warn().Str("path", s.path()).Msg("the state file was deleted, and has been made again; to make truelag forget, stop it first")
	_ = s.db.Close() // Every write has been committed.
	return s.open()
}

func (s *Store) copyIntoPlace(contents io.Reader) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(s.dir, FileName+".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, contents)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path())
}
