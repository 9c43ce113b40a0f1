package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// libraries are the npm packages that the dashboard bundles.
var libraries = []string{"preact", "uplot"}

var errNoLibraries = errors.New("the dashboard's libraries are missing: run `npm ci` in web")

// addDashboard adds the page, whose script opens with the licences of the libraries in it.
func (f files) addDashboard(web string) error {
	var notices []byte
	for _, library := range libraries {
		licence, err := os.ReadFile(filepath.Join(web, "node_modules", library, "LICENSE"))
		if err != nil {
			return fmt.Errorf("%w (%w)", errNoLibraries, err)
		}
		notices = fmt.Appendf(notices, "/*! %s\n\n%s\n*/\n", library, bytes.TrimSpace(licence))
	}
	script, err := bundle(web, "dashboard/main.tsx", nil)
	if err != nil {
		return err
	}
	const page = "dashboard.html"
	if err := f.addPage(web, "dashboard/index.html", page, nil, map[string]string{"style.css": "dashboard.css", "../demo/icon.svg": "icon.svg"}); err != nil {
		return err
	}
	hashed := f.addHashed("dashboard.js", append(notices, script...))
	f[page] = bytes.ReplaceAll(f[page], []byte(`"main.tsx"`), []byte(strconv.Quote(hashed)))
	return nil
}
