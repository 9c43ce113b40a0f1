// Command build makes web/dist from wasm/ and the sources in web/. Only the dashboard needs
// more than Go: its libraries, which `npm ci` fetches.
//
// The same sources and Go version give the same bytes. With -check it writes nothing, and fails
// if dist is stale or the module or the tag is too large.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	check := flag.Bool("check", false, "fail if dist is stale or the module is too large, and write nothing")
	flag.Parse()
	if err := run(*check); err != nil {
		fmt.Fprintln(os.Stderr, "build:", err)
		os.Exit(1)
	}
}

func run(check bool) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	dist := folder(filepath.Join(root, "web", "dist"))
	want, err := currentStamp(root)
	if err != nil {
		return err
	}
	build := func() (files, error) { return buildFiles(root) }
	if check {
		err = dist.check(want, build, os.Stdout)
	} else {
		err = dist.update(want, build)
	}
	if err != nil {
		return err
	}
	return errors.Join(dist.checkModuleSize(os.Stdout), dist.checkTagSize(os.Stdout))
}

func moduleRoot() (string, error) {
	return goOutput(".", "list", "-m", "-f", "{{.Dir}}")
}

// goOutput runs the go command for the module's target, free of settings that change its output.
func goOutput(dir string, args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOWASM=", "GOEXPERIMENT=", "GOFLAGS=-buildvcs=false", "GOWORK=off")
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, complaints.String())
	}
	return strings.TrimSpace(string(output)), nil
}
