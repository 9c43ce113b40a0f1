package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/headcount/headcount/web/internal/wasmbuild"
)

// files maps a name inside dist to its content.
type files map[string][]byte

// addHashed adds content under a name that changes with it, and returns that name.
func (f files) addHashed(name string, content []byte) string {
	sum := sha256.Sum256(content)
	extension := path.Ext(name)
	hashed := fmt.Sprintf("assets/%s-%x%s", strings.TrimSuffix(name, extension), sum[:6], extension)
	f[hashed] = content
	return hashed
}

func buildFiles(root string, runtime wasmbuild.Runtime) (files, error) {
	built := files{}
	module, err := wasmbuild.Build(root, "./wasm", runtime)
	if err != nil {
		return nil, err
	}
	web := filepath.Join(root, "web")
	hashedModule := built.addHashed("headcount.wasm", module)
	if err := built.addTag(web, hashedModule); err != nil {
		return nil, err
	}
	constants := map[string]string{"HASHED_MODULE": strconv.Quote(hashedModule)}
	if built["headcount.mjs"], err = bundle(web, "sdk/index.ts", constants); err != nil {
		return nil, err
	}
	return built, errors.Join(built.addDemo(web, constants), built.addDashboard(web))
}

func (f files) addDemo(web string, constants map[string]string) error {
	return errors.Join(
		f.addPage(web, "demo/index.html", "demo.html", constants, map[string]string{"main.ts": "demo.js", "style.css": "demo.css", "icon.svg": "icon.svg"}),
		f.addPage(web, "demo/blog.html", "demo-blog.html", constants, map[string]string{"blog.ts": "blog.js", "style.css": "demo.css", "icon.svg": "icon.svg"}),
	)
}

// addPage adds a page, with each reference to a source beside it turned into one to its hashed
// build. A hyphen in the page's name stands for a slash in its address.
func (f files) addPage(web, template, name string, constants, sources map[string]string) error {
	page, err := os.ReadFile(filepath.Join(web, template))
	if err != nil {
		return err
	}
	toRoot := strings.Repeat("../", strings.Count(name, "-"))
	for source, built := range sources {
		content, err := bundle(web, path.Join(path.Dir(template), source), constants)
		if err != nil {
			return err
		}
		page = bytes.ReplaceAll(page, []byte(strconv.Quote(source)), []byte(strconv.Quote(toRoot+f.addHashed(built, content))))
	}
	f[name] = page
	return nil
}

// servedSDK makes a page under assets/ import the SDK as any other page does, not bundle a copy.
var servedSDK = api.Plugin{Name: "served-sdk", Setup: func(build api.PluginBuild) {
	build.OnResolve(api.OnResolveOptions{Filter: `^\.\./sdk/index\.ts$`}, func(api.OnResolveArgs) (api.OnResolveResult, error) {
		return api.OnResolveResult{Path: "../headcount.mjs", External: true}, nil
	})
}}

func bundle(web, entry string, constants map[string]string) ([]byte, error) {
	return bundleAs(api.FormatESModule, api.ES2022, web, entry, constants)
}

func bundleAs(format api.Format, target api.Target, web, entry string, constants map[string]string) ([]byte, error) {
	result := api.Build(api.BuildOptions{
		AbsWorkingDir:     web,
		EntryPoints:       []string{entry},
		Outdir:            "dist",
		Bundle:            true,
		Format:            format,
		Target:            target,
		Supported:         map[string]bool{"dynamic-import": true},
		Charset:           api.CharsetUTF8,
		Define:            constants,
		Loader:            map[string]api.Loader{".svg": api.LoaderCopy},
		Plugins:           []api.Plugin{servedSDK},
		MinifyWhitespace:  true,
		MinifyIdentifiers: true,
		MinifySyntax:      true,
	})
	if problems := slices.Concat(result.Errors, result.Warnings); len(problems) > 0 {
		return nil, errors.New(strings.Join(api.FormatMessages(problems, api.FormatMessagesOptions{}), ""))
	}
	return result.OutputFiles[0].Contents, nil
}
