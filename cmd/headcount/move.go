package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/headcount/headcount/cmd/headcount/internal/input"
	"github.com/headcount/headcount/server"
)

type moveCommand struct {
	Data  string `env:"HEADCOUNT_DATA" default:"${data}" placeholder:"DIR" help:"The data folder to copy (${default}). No server may be using it."`
	Store string `env:"HEADCOUNT_STORE" required:"" placeholder:"URL" help:"The Redis or Valkey to fill, which no Headcount server may have used."`
}

func (c *moveCommand) Run(ctx context.Context) error {
	bar := input.NewBar(-1)
	moved, err := server.Move(ctx, c.Data, c.Store, func(m server.Moved) {
		bar.Describe(fmt.Sprintf("%d of %d keys, %d records, %d marks", m.Keys, m.AllKeys, m.Records, m.Marks))
	})
	_ = bar.Finish()
	switch {
	case errors.Is(err, server.ErrAlreadyMoved):
		fmt.Println(c.Data, "has already been moved into this engine, so nothing was written.")
		return nil
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; run the same command again to finish the move")
	case err != nil:
		return fmt.Errorf("cannot move %s: %w", c.Data, err)
	}
	fmt.Printf("Moved %d keys, %d records and %d writers' marks. %s is unchanged.\n", moved.Keys, moved.Records, moved.Marks, c.Data)
	fmt.Printf("The admin token is not moved: give every server the same %s.\n", adminTokenVariable)
	return nil
}
