package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/headcount/headcount/server"
)

type restoreCommand struct {
	Data   string   `env:"HEADCOUNT_DATA" default:"${data}" placeholder:"DIR" help:"The data folder to build (${default}). No server may be using it."`
	File   string   `arg:"" help:"The backup, or - for standard input."`
	Force  bool     `help:"If the folder holds data, move that aside."`
	Memory byteSize `env:"HEADCOUNT_MEMORY" default:"512MiB" placeholder:"SIZE" help:"Memory for the restore (${default})."`
}

func (c *restoreCommand) Run(ctx context.Context) (err error) {
	file, total := os.Stdin, int64(-1)
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		total = info.Size()
	}
	backup := newProgress(ctx, file, total)
	aside, err := server.RestoreWithin(c.Data, backup, c.Force, int64(c.Memory))
	err = backup.finish(err)
	if aside != "" {
		fmt.Println("The data that was there is now in", aside)
	}
	if errors.Is(err, server.ErrOccupied) {
		return fmt.Errorf("%s already holds data; choose another folder, or move that data aside with --force", c.Data)
	} else if err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.File, err)
	}
	fmt.Println("Verified the backup and restored it to", c.Data)
	if _, err := os.Stat(filepath.Join(c.Data, adminTokenFile)); err != nil {
		fmt.Printf("A backup has no admin token. Set %s, or the first start makes a new one.\n", adminTokenVariable)
	}
	return nil
}
