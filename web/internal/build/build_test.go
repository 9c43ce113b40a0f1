package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/headcount/headcount/web/internal/wasmbuild"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestModuleLinksNothingHeavy(t *testing.T) {
	t.Parallel()
	const ours = "github.com/headcount/headcount/"
	heavy := []string{"fmt", "time", "reflect", "os", "encoding/json"}
	listing := must(wasmbuild.GoOutput(must(moduleRoot()), "list", "-deps", "-f", `{{if not .Standard}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./wasm"))
	if !strings.Contains(listing, ours+"core/replica ") {
		t.Fatalf("the module does not link core/replica:\n%s", listing)
	}
	for line := range strings.Lines(listing) {
		name, imports, _ := strings.Cut(line, " ")
		if !strings.HasPrefix(name, ours) {
			t.Errorf("the module links the third-party package %s", name)
		}
		for imported := range strings.FieldsSeq(imports) {
			if slices.Contains(heavy, imported) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func building(built files) func() (files, error) {
	return func() (files, error) { return built, nil }
}

func TestCheckFindsStaleFiles(t *testing.T) {
	t.Parallel()
	from := stamp{Version: 1, Go: "go1", Sources: "abc"}
	build := building(files{"headcount.mjs": []byte("export {}")})
	for name, spoil := range map[string]func(folder) error{
		"changed":    func(f folder) error { return os.WriteFile(f.path("headcount.mjs"), []byte("old"), 0o644) },
		"bad brotli": func(f folder) error { return os.WriteFile(f.path("headcount.mjs.br"), []byte("old"), 0o644) },
		"no gzip":    func(f folder) error { return os.Remove(f.path("headcount.mjs.gz")) },
		"no stamp":   func(f folder) error { return os.Remove(f.path(stampFile)) },
		"left over":  func(f folder) error { return os.WriteFile(f.path("assets/old.js"), []byte("old"), 0o644) },
	} {
		dist := folder(t.TempDir())
		if err := errors.Join(dist.update(from, build), dist.check(from, build, io.Discard), spoil(dist)); err != nil {
			t.Fatal(name, err)
		}
		if err := dist.check(from, build, io.Discard); !errors.Is(err, errStale) {
			t.Errorf("%s: check gave %v", name, err)
		}
		if err := errors.Join(dist.update(from, build), dist.check(from, build, io.Discard)); err != nil {
			t.Errorf("%s: after an update: %v", name, err)
		}
	}
}

func TestCheckUnderAnotherGoComparesSources(t *testing.T) {
	t.Parallel()
	dist := folder(t.TempDir())
	if err := dist.update(stamp{Go: "go1", Sources: "abc"}, building(files{"a.js": []byte("one")})); err != nil {
		t.Fatal(err)
	}
	var said strings.Builder
	other := building(files{"a.js": []byte("two")})
	if err := dist.check(stamp{Go: "go2", Sources: "abc"}, other, &said); err != nil || !strings.Contains(said.String(), "built by go1") {
		t.Errorf("same sources: %v, %q", err, said.String())
	}
	if err := dist.check(stamp{Go: "go2", Sources: "xyz"}, other, io.Discard); !errors.Is(err, errStale) {
		t.Errorf("other sources: %v", err)
	}
}

func TestSourcesIncludeSubfolders(t *testing.T) {
	dir := t.TempDir()
	tree := fstest.MapFS{"main.tsx": {}, "screens/keys/keys.css": {}, "a_test.go": {}, ".swap": {}, ".editor/state": {}}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	want := []string{filepath.Join(dir, "main.tsx"), filepath.Join(dir, "screens", "keys", "keys.css")}
	if got := must(sourcesUnder(dir)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestModuleSizeLimit(t *testing.T) {
	t.Parallel()
	dist := folder(t.TempDir())
	for sizes, fits := range map[[2]int]bool{{125_000, 100_000}: true, {125_001, 100_000}: false, {125_000, 100_001}: false} {
		for name, size := range map[string]int{"a.wasm": 0, "a.wasm.gz": sizes[0], "a.wasm.br": sizes[1]} {
			if err := os.WriteFile(dist.path(name), make([]byte, size), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if err := dist.checkModuleSize(io.Discard); (err == nil) != fits {
			t.Errorf("%d bytes: %v", sizes, err)
		}
	}
}

func TestTagSizeLimit(t *testing.T) {
	t.Parallel()
	dist := folder(t.TempDir())
	for size, fits := range map[int]bool{3000: true, 3001: false} {
		if err := os.WriteFile(dist.path("headcount.js.gz"), make([]byte, size), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := dist.checkTagSize(io.Discard); (err == nil) != fits {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}
