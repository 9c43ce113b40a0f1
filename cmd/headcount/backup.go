package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/headcount/headcount/server"
)

type backupCommand struct {
	connection
	File  string `arg:"" help:"Where to write the backup, or - for standard output."`
	Force bool   `help:"Replace the file if it exists."`
}

func (c *backupCommand) Run(ctx context.Context) error {
	if err := c.checkDestination(); err != nil {
		return err
	}
	source, err := c.admin(ctx)
	if err != nil {
		return err
	}
	var size uint64
	download := func(into io.Writer) error {
		return source.Download(ctx, "v1/backup", func(body io.Reader) error {
			copied := newProgress(ctx, io.TeeReader(body, into), -1)
			err := copied.finish(server.VerifyBackup(copied))
			size = copied.size
			return err
		})
	}
	if c.File == "-" {
		err = download(os.Stdout)
	} else {
		err = c.save(download)
	}
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	fmt.Fprintf(os.Stderr, "Wrote and verified %s. The admin token is not in a backup: keep it apart.\n", humanize.Bytes(size))
	return nil
}

func (c *backupCommand) checkDestination() error {
	if c.File == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("standard output is a terminal; name a file, or send the output to one")
		}
		return nil
	}
	info, err := os.Lstat(c.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file", c.File)
	case !c.Force:
		return fmt.Errorf("%s exists; choose another name, or replace it with --force", c.File)
	}
	return nil
}

// save leaves either what was there before or the whole backup, readable by its owner alone.
func (c *backupCommand) save(fill func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(c.File), filepath.Base(c.File)+".partial-*")
	if err != nil {
		return err
	}
	// The name may have been taken during the download.
	if err = errors.Join(fill(draft), draft.Sync(), draft.Close(), c.checkDestination()); err == nil {
		err = os.Rename(draft.Name(), c.File)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	// Unlike os.Open, this gives a folder that can be synced on Windows too.
	folder, err := vfs.Default.OpenDir(filepath.Dir(c.File))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
