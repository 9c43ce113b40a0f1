package main

import (
	"context"
	"errors"
	"fmt"
)

type importCommand struct {
	Log    importLogCommand    `cmd:"" help:"Count the visits in a web server's access logs."`
	Events importEventsCommand `cmd:"" help:"Record who did an event on which day, from CSV files."`
	Redis  importRedisCommand  `cmd:"" help:"Copy HyperLogLogs, bitmaps and counters from a live Redis."`
}

// incomplete is the error of an import that stopped halfway.
func incomplete(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		cause = errors.New("interrupted")
	}
	return fmt.Errorf("%w; the import is incomplete, and safe to run again", cause)
}
