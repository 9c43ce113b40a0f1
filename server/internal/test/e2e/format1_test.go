package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

// The files in this folder stand for what users hold. Every build must read them as they are.
const (
	format1           = "testdata/format1"
	format1AdminToken = "admin-token-of-the-fixtures"
	// format1Deadline is the first second of the year 2300.
	format1Deadline = "10413792000"
	format1Log      = `192.0.2.1 - - [05/Mar/2020:10:00:00 +0000] "GET /logged HTTP/1.1" 200 10
192.0.2.2 - - [05/Mar/2020:11:00:00 +0000] "GET /logged HTTP/1.1" 200 10
192.0.2.1 - - [06/Mar/2020:10:00:00 +0000] "GET /logged HTTP/1.1" 200 10
`
)

// dependOnSources lists the product's folders, so that go test drops a cached pass when one changes.
// It cannot otherwise know of the code that only the binary imports.
var dependOnSources = sync.OnceValue(func() (err error) {
	for _, folder := range []string{"cmd", "core", "server", "web"} {
		err = errors.Join(err, filepath.WalkDir("../../../../"+folder, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && entry.Name() == "node_modules" {
				return fs.SkipDir
			}
			return err
		}))
	}
	return err
})

func readFormat1(t *testing.T, name string) []byte {
	t.Helper()
	check(t, dependOnSources())
	content, err := os.ReadFile(filepath.Join(format1, name))
	check(t, err)
	return content
}

func serveFolder(t *testing.T, data string) *testbed.Server {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(data, "admin-token"), []byte(format1AdminToken), 0o600))
	s := testbed.StartServer(t)
	s.Data, s.AdminToken = data, format1AdminToken
	s.Restart()
	return s
}

// askAs makes a request, given as "METHOD /path body", as a page of the fixtures' site would.
func askAs(t *testing.T, base, token, request string) (status int, body []byte) {
	t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, content, _ := strings.Cut(rest, " ")
	r, err := http.NewRequestWithContext(t.Context(), method, base+path, strings.NewReader(content))
	check(t, err)
	if r.Header = pageHeader(); token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, body
}

func pageHeader() http.Header {
	return http.Header{"Origin": {"https://blog.example"}, "User-Agent": {firefoxAgent}}
}

// hasFields is equality, except that objects may have gained fields.
func hasFields(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			if !hasFields(fields[name], value) {
				return false
			}
		}
		return fields != nil
	case []any:
		items, _ := got.([]any)
		same := len(items) == len(want)
		for i := 0; same && i < len(want); i++ {
			same = hasFields(items[i], want[i])
		}
		return same
	}
	return got == want
}

func expectFields(t *testing.T, s *testbed.Server, token, request, want string) []byte {
	t.Helper()
	_, body := askAs(t, s.URL, token, request)
	var gotValue, wantValue any
	check(t, json.Unmarshal([]byte(want), &wantValue))
	if json.Unmarshal(body, &gotValue) != nil || !hasFields(gotValue, wantValue) {
		t.Errorf("%s answered %s, want %s", request, body, want)
	}
	return body
}

func importFormat1Log(t *testing.T, s *testbed.Server) {
	t.Helper()
	command := s.Command("import", "log", "--site", "blog")
	command.Stdin = strings.NewReader(format1Log)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func expectFormat1Keys(t *testing.T, s *testbed.Server) {
	c := dialRESP(t, s.RESP)
	for _, place := range []string{"tables:", "journal:"} {
		for command, want := range map[string]string{
			"PFCOUNT @sparse": ":3", "PFCOUNT @dense": ":4985", "GET @counter": "$-42", "GET @text": "$héllo",
			"BITCOUNT @few": ":2", "GETBIT @few 4294967295": ":1", "BITCOUNT @many": ":2000", "GETBIT @many 1999000": ":1",
			"STRLEN @long": ":40000", "GETRANGE @long -3 -1": "$bab", "BITCOUNT @runs": ":80000",
			"EXPIRETIME @sparse": ":" + format1Deadline, "TTL @dense": ":-1", "EXISTS @expired @deleted": ":0",
		} {
			c.expect(strings.ReplaceAll(command, "@", place), want)
		}
	}
	for command, want := range map[string]string{
		"PFCOUNT both:hll": ":3", "GET both:counter": "$12", "BITCOUNT both:bits": ":1", "GETBIT both:bits 2": ":1",
		"EXISTS both:deleted flushed": ":0", "TTL both:counter": ":-1",
	} {
		c.expect(command, want)
	}
}

func expectFormat1Data(t *testing.T, s *testbed.Server) {
	expectFormat1Keys(t, s)
	// None of these may count again.
	importFormat1Log(t, s)
	askAs(t, s.URL, "", "POST /v1/sync "+string(readFormat1(t, "marked-batch.bin")))
	dialRESP(t, s.RESP).expect("GET marked", "$5")

	for path, want := range map[string]string{
		"":                                     `{"origins": ["https://blog.example"], "timezone": "Asia/Tokyo", "public": [{"prefix": "blog:q:", "type": "hll"}]}`,
		"/stats?path=/a":                       `{"visitors": 2, "views": 2}`,
		"/stats?path=/carried":                 `{"visitors": 70, "views": 90}`,
		"/stats?from=2020-03-05&to=2020-03-05": `{"visitors": 2, "views": 2}`,
		"/pages?from=2020-03-01&to=2020-03-31": `{"pages": [{"path": "/merged", "visitors": 2, "views": 3}]}`,
		"/referrers?search=search":             `{"referrers": [{"host": "search.example", "views": 1}]}`,
		"/events":                              `{"events": [{"name": "signup", "views": 1}]}`,
		"/activity":                            `{"events": [{"name": "lesson", "first": "2020-03-05", "last": "2020-03-06"}], "users": 2}`,
		"/active?event=lesson&list=true":       `{"count": 2, "users": ["u1", "ü2"]}`,
		"/calendar?event=lesson&user=u1&from=2020-03-01&to=2020-03-31": `{"days": ["2020-03-05", "2020-03-06"], "longest_streak": 2}`,
		"/secret": string(readFormat1(t, "secret.json")),
	} {
		expectFields(t, s, s.AdminToken, "GET /v1/sites/blog"+path, want)
	}
	token := string(readFormat1(t, "api-token"))
	expectFields(t, s, token, "GET /v1/pfcount?key=tables:sparse", `{"count": 3}`)
	expectFields(t, s, token, "GET /v1/pfcount?key=journal:sparse", `{"error": {"code": "forbidden"}}`)
}

func copyFormat1Folder(t *testing.T) string {
	data := t.TempDir()
	check(t, os.CopyFS(data, os.DirFS(format1+"/data")))
	return data
}

func TestFormat1Folder(t *testing.T) {
	t.Parallel()
	s := serveFolder(t, copyFormat1Folder(t))
	expectFormat1Data(t, s)
	check(t, s.Signal(os.Interrupt))
	s.Restart()
	expectFormat1Data(t, s)
}

func TestFormat1FolderDependsOnItsJournal(t *testing.T) {
	t.Parallel()
	data := copyFormat1Folder(t)
	check(t, os.RemoveAll(filepath.Join(data, "store", "journal")))
	c := dialRESP(t, serveFolder(t, data).RESP)
	c.expect("EXISTS tables:sparse both:deleted", ":2")
	c.expect("EXISTS journal:sparse", ":0")
}

func TestFormat1Backup(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	restore := testbed.Command(t, "restore", "--data", data, "-")
	restore.Stdin = bytes.NewReader(readFormat1(t, "backup.zst"))
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	expectFormat1Data(t, serveFolder(t, data))
}
