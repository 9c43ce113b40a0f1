package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"

	"github.com/headcount/headcount/cmd/headcount/internal/bench"
)

type benchCommand struct {
	Redis       string  `xor:"peer" placeholder:"URL" help:"Measure against this Redis, which must be empty."`
	RedisServer string  `xor:"peer" placeholder:"PROGRAM" help:"Start this Redis for each workload (redis-server)."`
	Kvrocks     string  `placeholder:"PROGRAM" help:"Start this Kvrocks for the workload that has it as a peer (kvrocks, if it is installed)."`
	Headcount   string  `placeholder:"PROGRAM" help:"Measure this build of Headcount (the one that is running)."`
	Cores       int     `placeholder:"N" help:"Give each server this many cores (all)."`
	Only        string  `placeholder:"PATTERN" help:"Run only the workloads whose names match this regular expression."`
	Scale       float64 `default:"1" placeholder:"FACTOR" help:"Shrink or enlarge the workloads, from 0.001 to 10 (${default})."`
	Dir         string  `type:"existingdir" default:"." placeholder:"DIR" help:"Folder for the servers' temporary data, on the disk to measure (${default})."`
	Chart       string  `placeholder:"FILE.svg" help:"Draw the ratios in this file."`
	JSON        bool    `help:"Print JSON instead of a table."`
}

func (c *benchCommand) Run(ctx context.Context) error {
	if !(c.Scale >= 0.001 && c.Scale <= bench.MaxScale) {
		return fmt.Errorf("--scale must be from 0.001 to %d, not %g", bench.MaxScale, c.Scale)
	}
	if c.Cores < 0 || c.Cores > runtime.NumCPU() {
		return fmt.Errorf("--cores must be from 1 to %d, not %d", runtime.NumCPU(), c.Cores)
	}
	only, err := regexp.Compile(c.Only)
	if err != nil {
		return fmt.Errorf("--only: %w", err)
	}
	if err := c.findPrograms(); err != nil {
		return err
	}
	figures, err := bench.Run(ctx, bench.Options{
		Program: c.Headcount, RedisURL: c.Redis, RedisPassword: os.Getenv(redisPasswordVariable), RedisProgram: c.RedisServer,
		KvrocksProgram: c.Kvrocks, Cores: c.Cores, Dir: c.Dir, Only: only, Scale: c.Scale,
		Note: func(text string) { fmt.Fprintln(os.Stderr, text) },
	})
	if len(figures) == 0 {
		return err
	}
	return errors.Join(err, c.print(figures), c.draw(figures))
}

func (c *benchCommand) findPrograms() (err error) {
	if c.RedisServer == "" {
		c.RedisServer = "redis-server"
	}
	if c.Kvrocks == "" {
		if path, err := exec.LookPath("kvrocks"); err == nil {
			c.Kvrocks = path
		}
	} else if _, err := exec.LookPath(c.Kvrocks); err != nil {
		return fmt.Errorf("--kvrocks: %w", err)
	}
	if c.Headcount == "" {
		c.Headcount, err = os.Executable()
	} else if _, err = exec.LookPath(c.Headcount); err != nil {
		return fmt.Errorf("--headcount: %w", err)
	}
	return err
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
