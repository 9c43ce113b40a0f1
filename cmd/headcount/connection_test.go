package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheTokenFileIsForLoopbackOnly(t *testing.T) {
	t.Setenv(tokenVariable, "")
	t.Setenv(adminTokenVariable, "")
	data := t.TempDir()
	if err := os.WriteFile(filepath.Join(data, adminTokenFile), []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for server, want := range map[string]string{
		"http://127.0.0.1:8080":         "secret",
		"http://localhost":              "secret",
		"http://[::1]:1":                "secret",
		"https://example.com":           "",
		"http://localhost.example.com":  "",
		"http://127.0.0.1@example.com/": "",
	} {
		if token, _, err := (connection{Server: server, Data: data}).token(); token != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", server, token, err)
		}
	}
}
