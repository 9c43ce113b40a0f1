package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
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
	listing := must(goOutput(must(moduleRoot()), "list", "-deps", "-f", `{{if not .Standard}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./wasm"))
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
	for size, fits := range map[int]bool{640_000: true, 640_001: false} {
		if err := errors.Join(os.WriteFile(dist.path("a.wasm"), nil, 0o644), os.WriteFile(dist.path("a.wasm.gz"), make([]byte, size), 0o644)); err != nil {
			t.Fatal(err)
		}
		if err := dist.checkModuleSize(io.Discard); (err == nil) != fits {
			t.Errorf("%d bytes: %v", size, err)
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

// A memory section, and data with "c" at address 5 and "ab" at address 1.
const twoSegments = "\x00asm\x01\x00\x00\x00" + "\x05\x03\x01\x00\x01" + "\x0b\x0e\x02" + "\x00\x41\x05\x0b\x01c" + "\x00\x41\x01\x0b\x02ab"

func TestJoinSegments(t *testing.T) {
	t.Parallel()
	const want = "\x00asm\x01\x00\x00\x00" + "\x05\x03\x01\x00\x01" + "\x0b\x0c\x01" + "\x00\x41\x00\x0b\x06\x00ab\x00\x00c"
	if got, err := joinSegments([]byte(twoSegments)); err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
	passive := strings.Replace(twoSegments, "\x00\x41\x05", "\x01\x41\x05", 1)
	for _, module := range []string{twoSegments[:len(twoSegments)-1], passive} {
		if _, err := joinSegments([]byte(module)); !errors.Is(err, errModuleLayout) {
			t.Errorf("%q gave %v", module, err)
		}
	}
}

func FuzzJoinSegments(f *testing.F) {
	f.Add([]byte(twoSegments))
	f.Add([]byte("00000000\xf31\x03\x0200")) // a section's id is one byte, whatever its top bit
	f.Fuzz(func(t *testing.T, module []byte) {
		joined, err := joinSegments(module)
		if err != nil {
			return
		}
		if again, err := joinSegments(joined); err == nil && !bytes.Equal(again, joined) {
			t.Error("a second join changed the module")
		}
	})
}
