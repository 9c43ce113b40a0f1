package wasmbuild

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	// RuntimeFolder has the small runtime's source, from the Go module's root.
	RuntimeFolder = "wasm/internal/miniruntime"
	// heapPackage is where the heap lies in the overlay, since the runtime can import only standard packages.
	heapPackage = "internal/runtime/heap"

	replacements = "overlay/replace.go"
)

// addedFiles gives the place under GOROOT/src of each of the small runtime's files.
var addedFiles = map[string]string{
	"overlay/entry.s":  "runtime/rt0_wasip1_wasm.s",
	"overlay/start.go": "runtime/mini_start.go",
	replacements:       "runtime/mini_replace.go",
	"heap/heap.go":     heapPackage + "/heap.go",
	"heap/pages.go":    heapPackage + "/pages.go",
	"heap/collect.go":  heapPackage + "/collect.go",
}

// writeOverlay writes the changed runtime into scratch, and returns the file for go build's -overlay.
func writeOverlay(root, goroot, scratch string) (string, error) {
	changed := map[string][]byte{}
	for source, place := range addedFiles {
		content, err := os.ReadFile(filepath.Join(root, RuntimeFolder, source))
		if err != nil {
			return "", err
		}
		changed[place] = bytes.Replace(content, []byte("//go:build ignore"), nil, 1)
	}
	listing, err := GoOutput(root, "list", "-f", `{{join .GoFiles " "}}`, "runtime")
	if err != nil {
		return "", err
	}
	stock := map[string][]byte{}
	for name := range strings.FieldsSeq(listing) {
		if stock["runtime/"+name], err = os.ReadFile(filepath.Join(goroot, "src", "runtime", name)); err != nil {
			return "", err
		}
	}
	cut, err := cutFunctions(stock, changed[addedFiles[replacements]])
	if err != nil {
		return "", err
	}
	maps.Copy(changed, cut)

	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for place, content := range changed {
		path := filepath.Join(scratch, strconv.Itoa(len(overlay.Replace))+filepath.Ext(place))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return "", err
		}
		overlay.Replace[filepath.Join(goroot, "src", place)] = path
	}
	encoded, _ := json.Marshal(overlay) // it has only strings
	path := filepath.Join(scratch, "overlay.json")
	return path, os.WriteFile(path, encoded, 0o600)
}

// cutFunctions renames to _ each function that the replacements declare, and returns the files that this
// changes. Such a function is never linked, but still uses its file's imports.
func cutFunctions(stock map[string][]byte, replacements []byte) (changed map[string][]byte, err error) {
	wanted, err := functionsOf(replacements)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for _, function := range wanted {
		found[function.Name] = false
	}
	changed = map[string][]byte{}
	for file, source := range stock {
		functions, err := functionsOf(source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for _, function := range slices.Backward(functions) {
			if _, replaced := found[function.Name]; replaced {
				source = slices.Concat(source[:function.Pos()-1], []byte("_"), source[function.End()-1:])
				found[function.Name], changed[file] = true, source
			}
		}
	}
	for _, function := range wanted {
		if !found[function.Name] {
			return nil, fmt.Errorf("this Go's runtime has no function %s to replace", function.Name)
		}
	}
	return changed, nil
}

// functionsOf returns the names of a file's functions, without its methods. Their positions count from 1.
func functionsOf(source []byte) (names []*ast.Ident, err error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
			names = append(names, function.Name)
		}
	}
	return names, nil
}
