package dump

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"
)

// Stamp tells a dump from another by its size and its two ends, which hold its position and its time.
// It is 0 for a dump that has been emptied to save space.
func Stamp(path string) (uint64, error) {
	const endSize = 64 << 10
	file, info, err := open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if info.Size() == 0 {
		return 0, nil
	}
	digest := xxhash.NewWithSeed(uint64(info.Size()))
	head := io.NewSectionReader(file, 0, endSize)
	tail := io.NewSectionReader(file, max(info.Size()-endSize, 0), endSize)
	if _, err := io.Copy(digest, io.MultiReader(head, tail)); err != nil {
		return 0, err
	}
	return digest.Sum64(), nil
}

// open opens the file that holds a dump's position.
func open(path string) (*os.File, os.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		dir := path
		path = filepath.Join(dir, metadataName)
		info, err = os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, fmt.Errorf("%s has no file %s, so it is not a complete dump by mydumper", dir, metadataName)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(path)
	return file, info, err
}
