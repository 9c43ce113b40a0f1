// Package docs_test checks that the manual's links, and the paths to it in source files, lead somewhere.
package docs_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("..")

	fencedCode   = regexp.MustCompile("(?ms)^```.*?^```")
	link         = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
	pagePath     = regexp.MustCompile(`docs/[\w/-]+\.md(#[\w-]+)?`)
)

func TestLinksResolve(t *testing.T) {
	t.Parallel()
	for _, page := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			target, anchor, _ := strings.Cut(match[1], "#")
			if target == "" {
				target = path.Base(page)
			}
			if !exists(t, path.Join(path.Dir(page), target), anchor) {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			}
		}
	}
}

func TestSourcesNameExistingPages(t *testing.T) {
	t.Parallel()
	for _, source := range files(t, ".go", ".ts", ".tsx", ".mjs", ".html", ".yaml", ".yml", ".sh", "Makefile") {
		for _, named := range pagePath.FindAllString(read(t, source), -1) {
			page, anchor, _ := strings.Cut(named, "#")
			if !exists(t, page, anchor) {
				t.Errorf("%s names %s, which does not exist", source, named)
			}
		}
	}
}

func TestREADMEListsEveryPage(t *testing.T) {
	t.Parallel()
	readme := prose(t, "README.md")
	for _, page := range files(t, ".md") {
		if strings.HasPrefix(page, "docs/") && !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

// exists reports whether there is such a file and, unless anchor is empty, a heading in it that GitHub gives that anchor.
func exists(t *testing.T, file, anchor string) bool {
	if _, err := fs.Stat(repository, file); err != nil {
		return false
	}
	return anchor == "" || slices.ContainsFunc(heading.FindAllStringSubmatch(prose(t, file), -1), func(match []string) bool {
		return anchor == strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
	})
}

// files lists the repository's files that have one of the endings, without those that are built or downloaded.
func files(t *testing.T, endings ...string) (found []string) {
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", ".build", "dist", "node_modules", "headcount-data"}, entry.Name()) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
			found = append(found, name)
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d files: %v", len(found), err)
	}
	return found
}

func prose(t *testing.T, page string) string {
	return fencedCode.ReplaceAllString(read(t, page), "")
}

func read(t *testing.T, file string) string {
	text, err := fs.ReadFile(repository, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
