package bench

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// serverTimeout bounds every wait for a server.
	serverTimeout = 5 * time.Minute
	// keptOutput is how much of a server's last output an error quotes.
	keptOutput = 4 << 10
)

// A process is a server that the benchmark started.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
	ready   chan []string

	mu        sync.Mutex
	readyLine *regexp.Regexp
	output    []byte
}

// spawn starts command, and ends it with the trial. readyLine may be nil.
func (t *trial) spawn(command *exec.Cmd, readyLine *regexp.Regexp) (*process, error) {
	p := &process{command: command, readyLine: readyLine, exited: make(chan struct{}), ready: make(chan []string, 1)}
	command.Stdout, command.Stderr = p, p
	// A child of Redis that is rewriting the AOF holds the pipe open after its parent's death.
	command.WaitDelay = time.Second
	if err := startOnCores(command, t.Cores); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	t.addCleanup(func() error { p.kill(); return nil })
	return p, nil
}

// launch starts command, and returns once its output matches readyLine, with the submatches.
func (t *trial) launch(command *exec.Cmd, readyLine *regexp.Regexp) (*process, []string, error) {
	p, err := t.spawn(command, readyLine)
	if err != nil {
		return nil, nil, err
	}
	select {
	case match := <-p.ready:
		return p, match, nil
	case <-p.exited:
	case <-t.ctx.Done():
	case <-time.After(serverTimeout):
	}
	return nil, nil, p.failure("did not start")
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, data...)
	if p.readyLine != nil {
		if match := p.readyLine.FindStringSubmatch(string(p.output)); match != nil {
			p.ready <- match
			p.readyLine = nil
		}
	}
	p.output = p.output[max(0, len(p.output)-keptOutput):]
	return len(data), nil
}

func (p *process) failure(what string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return fmt.Errorf("%s %s:\n%s", p.command.Path, what, p.output)
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it fails only if the process has ended
	<-p.exited
}

func (p *process) stop() error {
	if err := p.command.Process.Signal(os.Interrupt); err != nil {
		return err
	}
	select {
	case <-p.exited:
		if p.command.ProcessState.Success() {
			return nil
		}
	case <-time.After(serverTimeout):
	}
	return p.failure("did not stop cleanly")
}

// end stops a process that is still running, cleanly where the system has a signal for that.
func (p *process) end() error {
	select {
	case <-p.exited:
		return nil
	default:
	}
	if runtime.GOOS == "windows" {
		p.kill()
		return nil
	}
	return p.stop()
}

// memory returns the resident bytes, now and at their peak. Where the system keeps no peak, it is
// the present figure.
func (p *process) memory() (now, peak float64, err error) {
	pid := strconv.Itoa(p.command.Process.Pid)
	var text []byte
	switch runtime.GOOS {
	case "linux":
		if text, err = os.ReadFile("/proc/" + pid + "/status"); err == nil {
			_, err = fmt.Sscan(field(string(text), "VmRSS")+" "+field(string(text), "VmHWM"), &now, new(string), &peak)
		}
	case "windows":
		script := "$p = Get-Process -Id " + pid + `; "$($p.WorkingSet64 -shr 10) $($p.PeakWorkingSet64 -shr 10)"`
		if text, err = exec.Command("powershell", "-NoProfile", "-Command", script).Output(); err == nil {
			_, err = fmt.Sscan(string(text), &now, &peak)
		}
	default:
		if text, err = exec.Command("ps", "-o", "rss=", "-p", pid).Output(); err == nil {
			_, err = fmt.Sscan(string(text), &now)
		}
	}
	if err != nil {
		return 0, 0, fmt.Errorf("reading the memory of process %s: %w", pid, err)
	}
	return now * 1024, max(now, peak) * 1024, nil
}

// followPeak samples the peak until the process ends, so that its shutdown counts too. The function
// that it returns waits for that end.
func (p *process) followPeak() func() float64 {
	result := make(chan float64, 1)
	go func() {
		for highest := 0.0; ; {
			if _, peak, err := p.memory(); err == nil {
				highest = max(highest, peak)
			}
			select {
			case <-p.exited:
				result <- highest
				return
			case <-time.After(50 * time.Millisecond):
			}
		}
	}()
	return func() float64 { return <-result }
}

// field returns the value in a "name: value" line, as in INFO and /proc.
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
