package resp

import (
	"path"
	"strings"
	"testing"
)

func TestPatternsMatchAsRedisGlobs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		pattern    pattern
		name, miss string
	}{
		{"a*", "a/b", "ba"},
		{"*a*b", "aabab", "aba"},
		{"??", "é", "abc"},
		{"[c-a]", "b", "d"},
		{"[^ab]", "c", "a"},
		{`[\]]`, "]", `\`},
		{"[ab", "b", "[ab"},
		{`\*\`, `*\`, `a\`},
		{pattern(strings.Repeat("a*", 50) + "b"), strings.Repeat("a", 99) + "b", strings.Repeat("a", 100)},
	} {
		if !c.pattern.matches(c.name) || c.pattern.matches(c.miss) {
			t.Errorf("%q should match %q and not %q", c.pattern, c.name, c.miss)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("a*b?", "aabbc")
	f.Add(`a[^b-\`, "ac")
	f.Fuzz(func(t *testing.T, glob, name string) {
		matches := pattern(glob).matches(name)
		if matches && !strings.HasPrefix(name, pattern(glob).prefix()) {
			t.Fatalf("%q matches %q, which lacks its prefix", glob, name)
		}
		// The two dialects agree on stars and question marks over ASCII without slashes.
		if !strings.ContainsFunc(glob+name, func(r rune) bool { return r > '~' || strings.ContainsRune(`[\/`, r) }) {
			if want, _ := path.Match(glob, name); matches != want {
				t.Fatalf("%q against %q gives %t", glob, name, matches)
			}
		}
	})
}
