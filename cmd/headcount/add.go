package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/headcount/headcount/cmd/headcount/internal/input"
	"github.com/headcount/headcount/server/client"
)

type addCommand struct {
	connection
	Key   string   `arg:"" help:"The HyperLogLog to add to."`
	Files []string `arg:"" optional:"" name:"file" help:"Text with one element a line, plain, gzip or zstd. None, or -, is standard input."`
}

func (c *addCommand) Run(ctx context.Context) error {
	files, err := input.Find(c.Files)
	if err != nil {
		return err
	}
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	server, err := c.dial(ctx, func(err error) {
		if !errors.Is(err, client.ErrUnreachable) {
			stopReading(err)
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }() // Flush reports what was not stored

	sketch := server.HLL(c.Key)
	// Adding nothing checks the key before any input is waited for.
	if err := sketch.Add(); err != nil {
		return err
	}
	var lines atomic.Int64
	readErr := files.Each(reading, func(text io.Reader) error {
		return input.Lines(text, func(elements [][]byte) error {
			if err := sketch.Add(elements...); err != nil {
				return err
			}
			lines.Add(int64(len(elements)))
			return nil
		})
	})
	// What was read is stored even after an interrupt or a bad file. Adding it again is harmless.
	added := lines.Load()
	if errors.Is(readErr, client.ErrUnreachable) {
		return readErr
	}
	if err := server.Flush(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	summary := humanize.Comma(added) + " " + english.PluralWord(int(min(added, 2)), "line", "")
	if readErr != nil {
		return fmt.Errorf("%w; stopped after adding %s", readErr, summary)
	}
	fmt.Fprintf(os.Stderr, "Added %s, about %s distinct, to %q; sent %s.\n",
		summary, humanize.Comma(int64(sketch.LocalCount())), c.Key, humanize.Bytes(server.Stats().BytesSent))
	return nil
}
