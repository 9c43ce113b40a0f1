package main

import (
	"context"
	"fmt"
)

type countCommand struct {
	connection
	Keys []string `arg:"" name:"key" help:"One key of any type, or several HyperLogLogs."`
}

func (c *countCommand) Run(ctx context.Context) error {
	server, err := c.dial(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }() // nothing was written
	count, err := server.Count(ctx, c.Keys...)
	if err != nil {
		return err
	}
	_, err = fmt.Println(count)
	return err
}
