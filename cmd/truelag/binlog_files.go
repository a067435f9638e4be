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
	barOption := progressbar.OptionShowBytes(true)
	if c.groups && isTerminal(os.Stdout) {
		// Groups are printed while the files are read, and their lines would break up the bar.
		barOption = progressbar.OptionSetVisibility(false)
	}
	bar := newProgressBar(size, barOption)
	defer bar.Close()
	files := binlog.Files{
		Names: c.files,
		Open: func(name string) (io.ReadCloser, error) {
			file, err := os.Open(name)
			return progressReader{file, ctx, bar}, err
		},
		OnPartial: func(name string) {
			fmt.Fprintf(os.Stderr, "%s begins inside a transaction, whose rest is left out. Give the relay log before it too.\n", printable(name))
		},
	}
	return files.Read(c.add)
}

// progressReader moves the progress bar as a file is read, and fails once the user interrupts.
type progressReader struct {
	io.ReadCloser
	ctx context.Context
	bar *progressbar.ProgressBar
}

func (w progressReader) Read(p []byte) (int, error) {
	if err := checkInterrupted(w.ctx); err != nil {
		return 0, err
	}
	n, err := w.ReadCloser.Read(p)
	_ = w.bar.Add(n) // Add fails once a pipe or a growing file passes its first size, which does no harm.
	return n, err
}
