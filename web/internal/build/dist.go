package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
)

// These bound the compressed module, which every visitor downloads.
const maxModuleGzip, maxModuleBrotli = 125_000, 100_000

var errStale = errors.New("web/dist is stale: run `go run ./web/internal/build`")

type codec struct {
	suffix string
	writer func(io.Writer) (io.WriteCloser, error)
	reader func(io.Reader) (io.Reader, error)
}

var codecs = []codec{
	{
		".gz",
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestCompression) },
		func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	},
	{
		".br",
		func(w io.Writer) (io.WriteCloser, error) {
			return brotli.NewWriterLevel(w, brotli.BestCompression), nil
		},
		func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	},
}

func (c codec) compress(content []byte) ([]byte, error) {
	var compressed bytes.Buffer
	writer, err := c.writer(&compressed)
	if err != nil {
		return nil, err
	}
	_, err = writer.Write(content)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), err
}

func (c codec) holds(compressed, content []byte) bool {
	reader, err := c.reader(bytes.NewReader(compressed))
	if err != nil {
		return false
	}
	expanded, err := io.ReadAll(reader)
	return err == nil && bytes.Equal(expanded, content)
}

// folder is the path of dist.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) read() (files, error) {
	found, tree := files{}, os.DirFS(string(f))
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[name], err = fs.ReadFile(tree, name)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	return found, err
}

// complete adds the stamp and the compressed copies to built. Brotli takes seconds over the
// module, so a copy in old that still expands to its file is kept.
func complete(built, old files, from stamp) (files, error) {
	all := maps.Clone(built)
	var err error
	for name, content := range built {
		for _, c := range codecs {
			compressed := old[name+c.suffix]
			if !c.holds(compressed, content) {
				if compressed, err = c.compress(content); err != nil {
					return nil, err
				}
			}
			all[name+c.suffix] = compressed
		}
	}
	encoded, err := json.MarshalIndent(from, "", "  ")
	all[stampFile] = append(encoded, '\n')
	return all, err
}

// changes returns what the folder should hold, and the names that it holds otherwise or in excess.
func (f folder) changes(from stamp, build func() (files, error)) (want files, changed []string, err error) {
	old, err := f.read()
	if err != nil {
		return nil, nil, err
	}
	built, err := build()
	if err != nil {
		return nil, nil, err
	}
	if want, err = complete(built, old, from); err != nil {
		return nil, nil, err
	}
	either := maps.Clone(old)
	maps.Copy(either, want)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if !bytes.Equal(old[name], want[name]) {
			changed = append(changed, name)
		}
	}
	return want, changed, nil
}

func (f folder) update(from stamp, build func() (files, error)) error {
	want, changed, err := f.changes(from, build)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.path("assets"), 0o755); err != nil {
		return err
	}
	for _, name := range changed {
		if content, wanted := want[name]; wanted {
			err = os.WriteFile(f.path(name), content, 0o644)
		} else {
			err = os.Remove(f.path(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f folder) check(from stamp, build func() (files, error), out io.Writer) error {
	var recorded stamp
	encoded, err := os.ReadFile(f.path(stampFile))
	if err == nil {
		err = json.Unmarshal(encoded, &recorded)
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", errStale, err)
	}
	if recorded.Go != from.Go {
		_, err := fmt.Fprintf(out, "web/dist was built by %s and this is %s: comparing the hash of the sources, not the bytes\n", recorded.Go, from.Go)
		if recorded.Sources != from.Sources {
			return errStale
		}
		return err
	}
	_, changed, err := f.changes(from, build)
	if errors.Is(err, errNoLibraries) && recorded.Sources == from.Sources {
		_, err = fmt.Fprintln(out, "the dashboard's libraries are not installed: comparing the hash of the sources, not the bytes")
	}
	if len(changed) > 0 {
		return fmt.Errorf("%w (%s)", errStale, strings.Join(changed, ", "))
	}
	return err
}

func (f folder) checkModuleSize(out io.Writer) error {
	found, err := f.read()
	if err != nil {
		return err
	}
	for name, module := range found {
		if path.Ext(name) != ".wasm" {
			continue
		}
		gzipped, withBrotli := len(found[name+".gz"]), len(found[name+".br"])
		sizes := fmt.Sprintf("%d bytes, %d with gzip (limit %d), %d with brotli (limit %d)", len(module), gzipped, maxModuleGzip, withBrotli, maxModuleBrotli)
		if gzipped > maxModuleGzip || withBrotli > maxModuleBrotli {
			return errors.New("the module is too large: " + sizes)
		}
		_, err := fmt.Fprintln(out, "headcount.wasm:", sizes)
		return err
	}
	return errStale
}
