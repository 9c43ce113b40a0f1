package bench

import (
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// startOnCores confines a new process to the first of the cores that this one may use.
func startOnCores(command *exec.Cmd, cores int) error {
	if cores == 0 {
		return command.Start()
	}
	// A child inherits the affinity of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, chosen unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for core := 0; chosen.Count() < min(cores, allowed.Count()); core++ {
		if allowed.IsSet(core) {
			chosen.Set(core)
		}
	}
	if err := unix.SchedSetaffinity(0, &chosen); err != nil {
		return err
	}
	defer func() { _ = unix.SchedSetaffinity(0, &allowed) }() // the thread had these a moment ago
	return command.Start()
}

// processorTime is what all the threads of a running process have used, in user and system mode.
func (p *process) processorTime() (time.Duration, error) {
	// This is the clock that clock_getcpuclockid(3) names. /proc counts only in ticks of 10 ms.
	clock := int32(^p.command.Process.Pid<<3 | 2)
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, p.failure(fmt.Sprintf("has no processor time (%v)", err))
	}
	return time.Duration(used.Nano()), nil
}
