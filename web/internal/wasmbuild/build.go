// Package wasmbuild compiles a Go program into a small WebAssembly module.
//
// It lays wasm/internal/miniruntime over the installed runtime, checks that the program needs nothing
// that is then missing, and rewrites the linker's output without what only goroutines need.
// docs/internals/web.md describes each step.
package wasmbuild

import (
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// supportedGo are the releases, with their patches, whose runtime and code generator this package knows.
var supportedGo = []string{"go1.26"}

// ErrUnsupportedGo says that only the stock runtime can be built.
var ErrUnsupportedGo = errors.New("the small runtime supports " + strings.Join(supportedGo, ", "))

// Runtime is what a module is linked with.
type Runtime string

// The runtimes. Stock is Go's own, for debugging and as the tests' oracle. Stress is Mini with a collection
// at every allocation.
const (
	Mini   Runtime = "mini"
	Stock  Runtime = "stock"
	Stress Runtime = "stress"
)

// Inlining makes the module larger, so it stays on only where each element or allocation passes.
var inlined = []string{"./core/hll", "./wasm", "math/bits", "encoding/binary", heapPackage}

// Build compiles a main package of the Go module in root.
func Build(root, program string, runtime Runtime) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "headcount-wasm")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // a leftover temporary folder harms nothing
	output := filepath.Join(scratch, "module.wasm")
	arguments := []string{"build", "-buildmode=c-shared", "-trimpath", "-o", output}
	switch runtime {
	case Stock:
		if _, err := GoOutput(root, append(arguments, program)...); err != nil {
			return nil, err
		}
		return os.ReadFile(output)
	case Mini, Stress:
		if err := linkMini(root, scratch, arguments, program, runtime == Stress); err != nil {
			return nil, err
		}
		linked, err := os.ReadFile(output)
		if err != nil {
			return nil, err
		}
		return shrink(linked)
	}
	return nil, fmt.Errorf("the runtime must be %s, %s or %s", Mini, Stock, Stress)
}

// CheckGo returns ErrUnsupportedGo unless the go command can build the small runtime.
func CheckGo(root string) error {
	installed, err := GoOutput(root, "env", "GOVERSION")
	if err != nil {
		return err
	}
	return checkVersion(installed)
}

func checkVersion(installed string) error {
	if release, _, _ := strings.Cut(installed, " "); !slices.Contains(supportedGo, version.Lang(release)) {
		return fmt.Errorf("%w, and this is %s: set GOTOOLCHAIN to such a version", ErrUnsupportedGo, installed)
	}
	return nil
}

func linkMini(root, scratch string, arguments []string, program string, stress bool) error {
	if err := CheckGo(root); err != nil {
		return err
	}
	goroot, err := GoOutput(root, "env", "GOROOT")
	if err != nil {
		return err
	}
	overlay, err := writeOverlay(root, goroot, scratch)
	if err != nil {
		return err
	}
	linkerFlags := "-ldflags=-w -buildid= -dumpdep"
	if stress {
		linkerFlags += " -X runtime.miniCollectAlways=yes"
	}
	// The collector never runs beside the program, so the compiler need not emit write barriers. The
	// stack never grows, so large buffers go to the heap.
	const compilerFlags = "-wb=false -smallframes"
	arguments = append(arguments, "-overlay", overlay, linkerFlags, "-gcflags=all="+compilerFlags+" -l")
	for _, name := range inlined {
		arguments = append(arguments, "-gcflags="+name+"="+compilerFlags)
	}
	// Go refuses an overlay inside the module cache, which is where a downloaded toolchain lives. The
	// program needs no other module, so that toolchain is run directly, with an empty cache.
	command := goCommand(filepath.Join(goroot, "bin", "go"), root, append(arguments, program)...)
	command.Env = append(command.Env, "GOTOOLCHAIN=local", "GOMODCACHE="+filepath.Join(scratch, "modules"), "GOPROXY=off")
	printed, err := command.CombinedOutput()
	reachedFrom, complaints := parseDependencies(string(printed))
	if err != nil {
		return fmt.Errorf("go build: %w\n%s", err, complaints)
	}
	return checkLinked(reachedFrom)
}

// goCommand is for the module's target, and free of settings that change its output.
func goCommand(program, dir string, arguments ...string) *exec.Cmd {
	command := exec.Command(program, arguments...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOWASM=", "GOEXPERIMENT=", "GOFLAGS=-buildvcs=false", "GOWORK=off")
	return command
}

// GoOutput runs the go command for the module's target, and returns what it prints.
func GoOutput(dir string, arguments ...string) (string, error) {
	command := goCommand("go", dir, arguments...)
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", arguments[0], err, complaints.String())
	}
	return strings.TrimSpace(string(output)), nil
}
