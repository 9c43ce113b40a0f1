package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/headcount/headcount/cmd/headcount/internal/bench"
)

type benchCommand struct {
	Redis       string  `xor:"peer" placeholder:"URL" help:"Measure against this Redis, which must be empty."`
	RedisServer string  `xor:"peer" placeholder:"PROGRAM" help:"Start this Redis for each workload (redis-server)."`
	Only        string  `placeholder:"PATTERN" help:"Run only the workloads whose names match this regular expression."`
	Scale       float64 `default:"1" placeholder:"FRACTION" help:"Shrink the workloads, to as little as 0.001 (${default})."`
	Dir         string  `type:"existingdir" default:"." placeholder:"DIR" help:"Folder for the servers' temporary data, on the disk to measure (${default})."`
	Chart       string  `placeholder:"FILE.svg" help:"Draw the ratios in this file."`
	JSON        bool    `help:"Print JSON instead of a table."`
}

func (c *benchCommand) Run(ctx context.Context) error {
	if !(c.Scale >= 0.001 && c.Scale <= 1) {
		return fmt.Errorf("--scale must be from 0.001 to 1, not %g", c.Scale)
	}
	only, err := regexp.Compile(c.Only)
	if err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if c.RedisServer == "" {
		c.RedisServer = "redis-server"
	}
	figures, err := bench.Run(ctx, bench.Options{
		Program: program, RedisURL: c.Redis, RedisPassword: os.Getenv(redisPasswordVariable), RedisProgram: c.RedisServer,
		Dir: c.Dir, Only: only, Scale: c.Scale,
		Note: func(text string) { fmt.Fprintln(os.Stderr, text) },
	})
	if len(figures) == 0 {
		return err
	}
	return errors.Join(err, c.print(figures), c.draw(figures))
}

func (c *benchCommand) print(figures []bench.Figure) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(figures)
	}
	return bench.WriteTable(os.Stdout, figures)
}

func (c *benchCommand) draw(figures []bench.Figure) error {
	if c.Chart == "" {
		return nil
	}
	svg, err := bench.Chart(figures)
	if err != nil {
		return err
	}
	return os.WriteFile(c.Chart, svg, 0o644)
}
