// Package testbed runs real programs for tests: the headcount binary and Redis. Each listens on
// loopback, keeps its data in a temporary folder and ends with its test.
package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is long enough for a loaded machine. Nothing waits for it when all is well.
const patience = time.Minute

// buildFolder is set by Main.
var buildFolder string

// Main runs a package's tests and then removes the binary. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if buildFolder, err = os.MkdirTemp("", "headcount-testbed"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(buildFolder) }()
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("HEADCOUNT_BIN"); path != "" {
		// Looking at the file also tells `go test` that a cached result depends on it.
		_, err := os.Stat(path)
		return path, err
	}
	// Windows needs the suffix, and other systems do not mind it.
	path := filepath.Join(buildFolder, "headcount.exe")
	output, err := exec.Command("go", "build", "-o", path, "github.com/headcount/headcount/cmd/headcount").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// Command prepares a run of the headcount binary, which is built once unless HEADCOUNT_BIN has its full
// path. It runs in an empty folder, and its only HEADCOUNT_ variable moves the Redis port to a free one.
func Command(t testing.TB, arguments ...string) *exec.Cmd {
	t.Helper()
	if buildFolder == "" {
		t.Fatal("the package's TestMain must call testbed.Main")
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), path, arguments...)
	command.Dir = t.TempDir()
	command.Env = []string{"HEADCOUNT_RESP=127.0.0.1:0"}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "HEADCOUNT_") {
			command.Env = append(command.Env, variable)
		}
	}
	return command
}

// Program finds a program by an environment variable, or else on the PATH. If it is missing the
// test is skipped with a word on how to get it, or fails when CI is true.
func Program(t testing.TB, variable, name, howToGet string) string {
	t.Helper()
	chosen := os.Getenv(variable)
	if chosen != "" {
		name = chosen
	}
	path, err := exec.LookPath(name)
	if err != nil {
		giveUp := t.Skipf
		if chosen != "" || os.Getenv("CI") == "true" {
			giveUp = t.Fatalf
		}
		giveUp("%v: %s, or set %s to its path", err, howToGet, variable)
	}
	return path
}

// Eventually waits until condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// process is a program that runs in the background.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
	// err is set once exited is closed.
	err error

	mu     sync.Mutex
	output bytes.Buffer
}

// start returns once the program has printed ready.
func start(t testing.TB, command *exec.Cmd, ready func(output string) bool) *process {
	t.Helper()
	p := &process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = p, p
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		p.err = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Logf("%s printed:\n%s", filepath.Base(command.Path), p.Output())
		}
	})
	Eventually(t, command.Path+" to start", func() bool {
		select {
		case <-p.exited:
			t.Fatalf("%s ended: %v", command.Path, p.err)
		default:
		}
		return ready(p.Output())
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// Output returns what the program has printed so far, on both streams.
func (p *process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Kill ends the program as kill -9 does, and waits until it is gone.
func (p *process) Kill() { _ = p.Signal(os.Kill) }

// Signal sends a signal, waits for the program to end, and returns the error of its exit status.
func (p *process) Signal(signal os.Signal) error {
	_ = p.command.Process.Signal(signal) // it may have ended already
	<-p.exited
	return p.err
}

// PID is the program's process id.
func (p *process) PID() int { return p.command.Process.Pid }
