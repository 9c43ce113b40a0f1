//go:build !linux

package bench

import (
	"os/exec"
	"time"
)

// startOnCores cannot confine a process here. GOMAXPROCS still limits Headcount.
func startOnCores(command *exec.Cmd, _ int) error { return command.Start() }

// processorTime is not measured here, and its figures are left out.
func (*process) processorTime() (time.Duration, error) { return 0, nil }
