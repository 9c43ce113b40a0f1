package sites

import "testing"

func TestOriginsAreSpelledAsBrowsersDo(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		"HTTPS://Example.COM:443/": "https://example.com",
		"http://localhost:03000":   "http://localhost:3000",
		"https://bücher.example":   "https://xn--bcher-kva.example",
		"http://my_host":           "http://my_host",
		"http://[0:0::1]:80":       "http://[::1]",
		"http://127.0.0.1:8080":    "http://127.0.0.1:8080",
		"capacitor://localhost":    "capacitor://localhost",
		"https://*.Example.com":    "https://*.example.com",
		"*":                        "*",
		"":                         "",
		"null":                     "",
		"example.com":              "",
		"localhost:3000":           "",
		"https://":                 "",
		"https://%bc0":             "",
		"https://*":                "",
		"https://*example.com":     "",
		"https://a.*.example.com":  "",
		"https://example.com/blog": "",
		"https://example.com?":     "",
		"https://me@example.com":   "",
		"https://example.com:0":    "",
	} {
		if got, ok := normalizeOrigin(given); got != want || ok != (want != "") {
			t.Errorf("%q became %q, %t; want %q", given, got, ok, want)
		}
	}
}

func TestAllows(t *testing.T) {
	t.Parallel()
	site := Site{Origins: []string{"https://*.example.com", "http://localhost:3000", ownOrigin}}
	for origin, want := range map[string]bool{
		"https://a.example.com":      true,
		"https://a.b.example.com":    true,
		"http://localhost:3000":      true,
		"https://counts.test":        true,
		"https://counts.test:1":      false,
		"https://example.com":        false,
		"https://aexample.com":       false,
		"http://a.example.com":       false,
		"https://a.example.com:8443": false,
		"https://a.example.com.test": false,
		"http://localhost":           false,
		"null":                       false,
		"":                           false,
	} {
		if site.Allows(origin, "counts.test") != want {
			t.Errorf("%q: want %t", origin, want)
		}
	}
}

func FuzzNormalizeOrigin(f *testing.F) {
	f.Add("https://*.Bücher.example:443/")
	f.Add("http://[::1]:8080")
	f.Fuzz(func(t *testing.T, given string) {
		if once, ok := normalizeOrigin(given); ok {
			if twice, _ := normalizeOrigin(once); twice != once {
				t.Fatalf("%q became %q and then %q", given, once, twice)
			}
		}
	})
}
