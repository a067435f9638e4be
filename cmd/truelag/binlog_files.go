package main

import (
	"context"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"

	"github.com/truelag/truelag/internal/inspect"
)

func (c *binlogCommand) readFiles(ctx context.Context) error {
	var size int64
	for _, name := range c.files {
		info, err := os.Stat(name)
		if err != nil {
			return err
		}
		size += info.Size()
	}
	look := progressbar.OptionShowBytes(true)
	if c.groups && isTerminal(os.Stdout) { // they are printed along the way, and would tear the bar
		look = progressbar.OptionSetVisibility(false)
	}
	bar := newProgressBar(size, look)
	defer bar.Close()
	for _, name := range c.files {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		err = inspect.ReadFile(watchedFile{ctx, file, bar}, name, c.add)
		if _ = file.Close(); err != nil {
			return err
		}
	}
	return nil
}

// watchedFile moves the progress bar, and ends at an interrupt.
type watchedFile struct {
	ctx  context.Context
	file io.Reader
	bar  *progressbar.ProgressBar
}

func (w watchedFile) Read(p []byte) (int, error) {
	if err := interruption(w.ctx); err != nil {
		return 0, err
	}
	n, err := w.file.Read(p)
	_ = w.bar.Add(n) // it objects to a pipe or a growing file, which outrun their size
	return n, err
}
