package main

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headcount/headcount/web/internal/wasmbuild"
)

const stampFile = "build.json"

// stamp records what dist was built from, for a check under a Go version that cannot reproduce it.
type stamp struct {
	Version int    `json:"version"`
	Go      string `json:"go"`
	Sources string `json:"sources"`
}

func currentStamp(root string) (stamp, error) {
	version, err := wasmbuild.GoOutput(root, "env", "GOVERSION")
	if err != nil {
		return stamp{}, err
	}
	sources, err := sourceFiles(root)
	if err != nil {
		return stamp{}, err
	}
	var listing []byte
	for _, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return stamp{}, err
		}
		listing = fmt.Appendf(listing, "%x %s\n", sha256.Sum256(content), filepath.ToSlash(strings.TrimPrefix(source, root)))
	}
	sum := sha256.Sum256(listing)
	return stamp{Version: 1, Go: version, Sources: hex.EncodeToString(sum[:])}, nil
}

// sourceFiles lists our Go files that the module links, its runtime, the web sources with the
// versions of their libraries, and this command.
func sourceFiles(root string) ([]string, error) {
	linked, err := wasmbuild.GoOutput(root, "list", "-deps", "-f", `{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`, "./wasm")
	if err != nil {
		return nil, err
	}
	sources := append(strings.Split(linked, "\n"), filepath.Join(root, "web", "package-lock.json"))
	for _, dir := range []string{"sdk", "tag", "demo", "dashboard", "internal/build", "internal/wasmbuild", "../" + wasmbuild.RuntimeFolder} {
		found, err := sourcesUnder(filepath.Join(root, "web", dir))
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	sources = slices.DeleteFunc(sources, func(source string) bool { return source == "" })
	slices.Sort(sources)
	return sources, nil
}

// sourcesUnder lists the files in dir and its subfolders, apart from hidden ones and tests.
func sourcesUnder(dir string) ([]string, error) {
	var sources []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"
		if entry.IsDir() && hidden {
			return fs.SkipDir
		}
		if !entry.IsDir() && !hidden && !strings.HasSuffix(path, "_test.go") {
			sources = append(sources, path)
		}
		return nil
	})
	return sources, err
}
