// Command build makes web/dist from wasm/ and the sources in web/. Only the dashboard needs
// more than Go: its libraries, which `npm ci` fetches.
//
// The same sources and Go version give the same bytes. With -check it writes nothing, and fails
// if dist is stale or the module or the tag is too large. With -module it builds only the module.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/headcount/headcount/web/internal/wasmbuild"
)

func main() {
	check := flag.Bool("check", false, "fail if dist is stale or the module is too large, and write nothing")
	runtime := flag.String("runtime", string(wasmbuild.Mini), "the module's runtime: mini; stock, which is Go's own; or stress, which collects at each allocation")
	module := flag.String("module", "", "write only the module, to this file")
	program := flag.String("program", "./wasm", "the package that -module builds")
	flag.Parse()
	root, err := moduleRoot()
	if err == nil && *module != "" {
		err = writeModule(root, *program, wasmbuild.Runtime(*runtime), *module)
	} else if err == nil {
		err = run(root, wasmbuild.Runtime(*runtime), *check)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "build:", err)
		os.Exit(1)
	}
}

func writeModule(root, program string, runtime wasmbuild.Runtime, path string) error {
	module, err := wasmbuild.Build(root, program, runtime)
	if err != nil {
		return err
	}
	return os.WriteFile(path, module, 0o644)
}

func run(root string, runtime wasmbuild.Runtime, check bool) error {
	dist := folder(filepath.Join(root, "web", "dist"))
	want, err := currentStamp(root)
	if err != nil {
		return err
	}
	build := func() (files, error) { return buildFiles(root, runtime) }
	if check {
		err = dist.check(want, build, os.Stdout)
	} else {
		err = dist.update(want, build)
	}
	// The stock runtime is for debugging, and never fits.
	if err != nil || runtime != wasmbuild.Mini {
		return err
	}
	return errors.Join(dist.checkModuleSize(os.Stdout), dist.checkTagSize(os.Stdout))
}

func moduleRoot() (string, error) {
	return wasmbuild.GoOutput(".", "list", "-m", "-f", "{{.Dir}}")
}
