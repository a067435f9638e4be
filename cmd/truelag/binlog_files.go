package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"

	"github.com/truelag/truelag/internal/binlog"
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
	files := binlog.Files{
		Names: c.files,
		Open: func(name string) (io.ReadCloser, error) {
			file, err := os.Open(name)
			return watchedFile{file, ctx, bar}, err
		},
		OnPartial: func(name string) {
			fmt.Fprintf(os.Stderr, "%s begins inside a transaction, whose rest is left out. Give the relay log before it too.\n", printable(name))
		},
	}
	return files.Read(c.add)
}

// watchedFile moves the progress bar, and ends at an interrupt.
type watchedFile struct {
	io.ReadCloser
	ctx context.Context
	bar *progressbar.ProgressBar
}

func (w watchedFile) Read(p []byte) (int, error) {
	if err := interruption(w.ctx); err != nil {
		return 0, err
	}
	n, err := w.ReadCloser.Read(p)
	_ = w.bar.Add(n) // it objects to a pipe or a growing file, which outrun their size
	return n, err
}
