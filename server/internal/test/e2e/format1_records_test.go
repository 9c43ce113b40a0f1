package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// heldByClients is what the clients of a recorded store still have.
type heldByClients struct {
	Token          string `json:"token"`
	RevokedToken   string `json:"revoked_token"`
	Session        string `json:"session"`
	Secret         string `json:"secret"`
	PreviousSecret string `json:"previous_secret"`
	// Unchanging has the bodies of reads that hold random ids and times, by request.
	Unchanging map[string]string `json:"unchanging"`
	// Batches are stored already, so sending them again must change nothing.
	Batches []recordedMessage `json:"batches"`
}

// Each setting differs from its default on one of the sites.
const (
	blogSettings = `{"origins": ["https://blog.example"], "timezone": "Asia/Tokyo", "public_counts": true, "writer_budget": 301,
		"visit_budget": 3002, "query_parameters": ["id"], "page_cap": 4, "users_may_undo": true,
		"public": [{"prefix": "blog:q:", "type": "counter", "max_keys": 1, "ttl_seconds": 3000000000, "max_offset": 99, "clearing": true,
			"budgets": {"registers": 11, "bits": 12, "increments": 13, "new_keys": 14}}]}`
	numbersSettings = `{"origins": ["https://blog.example"], "user_ids": "integer", "keep_days": 30}`
	backendCheckIn  = `POST /v1/sites/blog/checkins {"user": "u1", "event": "quiz", "date": "2020-04-01", "request_id": "r1"}`
	ownCheckIn      = `POST /v1/sites/blog/checkins {"event": "tap", "request_id": "r2"}`
	lateImport      = `POST /v1/import {"keys": [{"key_base64": "bGF0ZQ==", "type": "bitmap", "data_base64": "OjAAAAEAAAAAAAAAEAAAAAUA", "length": 100, "ttl_ms": 3000000000000}]}`
	lateLog         = `POST /v1/sites/late/log {"texts": ["", "/late"], "hits": [{"url": 1, "time": 1583402400, "register": 7, "rank": 3, "fingerprint": 99}]}`
	succeeds        = `{"error": null}`
)

func failsWith(code wire.Code) string { return `{"error": {"code": "` + string(code) + `"}}` }

// expectSteps takes pairs of an admin's request and fields of its answer, in order.
func expectSteps(t *testing.T, s *testbed.Server, steps [][2]string) {
	t.Helper()
	for _, step := range steps {
		expectFields(t, s, s.AdminToken, step[0], step[1])
	}
}

func awaitFields(t *testing.T, s *testbed.Server, request, want string) {
	t.Helper()
	var wantValue any
	check(t, json.Unmarshal([]byte(want), &wantValue))
	testbed.Eventually(t, request+" to answer "+want, func() bool {
		var got any
		_, body := askAs(t, s.URL, s.AdminToken, request)
		return json.Unmarshal(body, &got) == nil && hasFields(got, wantValue)
	})
}

func signedFor(t *testing.T, user, secret string) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret))
	check(t, err)
	return token
}

// importing copies a counter to the key "copied:hits" and a bitmap to "copied:bits".
func importing(hits int, bits ...uint32) string {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`POST /v1/import {"keys": [{"key_base64": %q, "type": "counter", "value": %d}, {"key_base64": %q, "type": "bitmap", "data_base64": %q}]}`,
		encode([]byte("copied:hits")), hits, encode([]byte("copied:bits")), encode(bitmap.Of(bits...).AppendPortable(nil)))
}

func storageFreeVisit(writer byte, path string) []byte {
	return messageOf(pageHello, batchOf(writer, 1, wire.Entry{Kind: wire.Visit, Key: path, Visit: &wire.VisitValue{Identity: wire.Derived}}))
}

func incrementing(key string, amount int64) wire.Entry {
	return wire.Entry{Kind: wire.Increment, Key: key, Amount: amount}
}

func askForSession(t *testing.T, s *testbed.Server, method, session, body string) (status int, cookies []*http.Cookie) {
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+"/v1/session", strings.NewReader(body))
	check(t, err)
	request.Header = http.Header{"X-Headcount-Dashboard": {"1"}, "Cookie": {session}}
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	check(t, response.Body.Close())
	return response.StatusCode, response.Cookies()
}

func (held heldByClients) expectCredentials(t *testing.T, s *testbed.Server) {
	for request, want := range held.Unchanging {
		expectFields(t, s, s.AdminToken, request, want)
	}
	expectFields(t, s, held.Token, `POST /v1/pfadd {"key": "app:new", "elements": [1]}`, `{"count": 1}`)
	expectFields(t, s, held.Token, "GET /v1/pfcount?key=few", failsWith(wire.CodeForbidden))
	expectFields(t, s, held.RevokedToken, "GET /v1/pfcount?key=few", failsWith(wire.CodeUnauthorized))
	for _, secret := range []string{held.Secret, held.PreviousSecret} {
		expectFields(t, s, signedFor(t, "u1", secret), "GET /v1/sites/blog/checkins?event=lesson&date=2020-03-05", `{"done": true}`)
	}
	if status, _ := askForSession(t, s, http.MethodGet, held.Session, ""); status != http.StatusOK {
		t.Errorf("the dashboard's session got status %d", status)
	}
}

func (held heldByClients) expectRetriesIgnored(t *testing.T, s *testbed.Server) {
	for _, message := range held.Batches {
		if got, want := meaningOf(t, sendByPost(t, s.URL, message.Sent, 0)), meaningOf(t, message.Answer); !slices.Equal(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", message.About, got, want)
		}
	}
	importFormat1Log(t, s)
	expectFields(t, s, signedFor(t, "u1", held.Secret), ownCheckIn, `{"first": true}`)
	// The second batch of this writer never arrived.
	sendByPost(t, s.URL, messageOf(adminHello, batchOf('g', 2, incrementing("gap", 20))), 0)
	expectSteps(t, s, [][2]string{
		{backendCheckIn, `{"first": true, "date": "2020-04-01"}`},
		{lateLog, `{"counted": 0, "known": 1}`},
		{"GET /v1/key?key=gap", `{"count": 321}`},
		{"GET /v1/key?key=app:hits", `{"count": 4}`},
		{"GET /v1/key?key=blog:q:a", `{"count": 3}`},
		{"GET /v1/key?key=unmarked", `{"count": 5}`},
	})
	// These check-ins name no date, so counting one again would add today.
	for _, user := range []string{"u1", "%C3%BC2"} {
		var calendar struct{ Days []string }
		check(t, json.Unmarshal(expectFields(t, s, s.AdminToken, "GET /v1/sites/blog/calendar?event=tap&user="+user, succeeds), &calendar))
		if len(calendar.Days) != 1 {
			t.Errorf("%s has checked in on %q", user, calendar.Days)
		}
	}
}

func expectRecordedValues(t *testing.T, s *testbed.Server) {
	expectSteps(t, s, [][2]string{
		{"GET /v1/key?key=few", `{"type": "hll", "count": 3, "expires_at": null}`},
		{"GET /v1/key?key=many", `{"type": "hll", "count": 4985}`},
		{"GET /v1/key?key=bits", `{"type": "bitmap", "count": 40}`},
		{"GET /v1/getbit?key=bits&offset=117", `{"value": 1}`},
		{"GET /v1/key?key=hits", `{"type": "counter", "count": -2}`},
		{"GET /v1/getbit?key=late&offset=5", `{"value": 1}`},
		// An import replaces its last copy, and keeps what others have added to a counter.
		{importing(9, 2, 3), succeeds},
		{"GET /v1/key?key=copied:hits", `{"count": 109}`},
		{"GET /v1/key?key=copied:bits", `{"count": 2}`},
		{"GET /v1/getbit?key=copied:bits&offset=1", `{"value": 0}`},
	})
	if key := expectFields(t, s, s.AdminToken, "GET /v1/key?key=late", succeeds); !strings.Contains(string(key), `"expires_at":"2`) {
		t.Errorf("an imported key lost its expiry: %s", key)
	}
	answer := meaningOf(t, sendByPost(t, s.URL, messageOf(pageHello, batchOf('Q', 1, incrementing("blog:q:b", 1))), 0))
	if !strings.Contains(answer[0], string(wire.CodeOverQuota)) {
		t.Errorf("a key past the prefix's quota got %s", answer)
	}
}

func expectRecordedTraffic(t *testing.T, s *testbed.Server) {
	expectSteps(t, s, [][2]string{
		{"GET /v1/sites", `{"sites": [{"id": "archive"}, ` + blogSettings + `, {"id": "late"}, ` + numbersSettings + `]}`},
		{"GET /v1/sites/blog/stats", `{"visitors": 705, "views": 906, "overcounts": true}`},
		{"GET /v1/sites/blog/stats?from=2020-03-05&to=2020-03-05", `{"visitors": 2, "views": 2}`},
		{"GET /v1/sites/blog/pages?from=2020-03-01&to=2020-03-31", `{"pages": [{"path": "/merged", "visitors": 2, "views": 3}]}`},
		{"GET /v1/sites/blog/referrers", `{"referrers": [{"host": "search.example", "visitors": 1, "views": 1}]}`},
		{"GET /v1/sites/blog/events", `{"events": [{"name": "signup", "visitors": 1, "views": 1}]}`},
		{"GET /v1/sites/blog/starting", `{"starting": [{"path": "", "visitors": 700, "views": 900}, {"path": "/carried", "visitors": 70, "views": 90}]}`},
		{"GET /v1/key?key=hc:blog:events:all", `{"count": 1}`},
		{"GET /v1/sites/late/pages", `{"pages": [{"path": "/late", "visitors": 1, "views": 1}]}`},
		{"GET /v1/sites/archive/stats?from=2020-03-05&to=2020-03-06", `{"incomplete": true, "kept_from": "2020-03-06"}`},
		// The month is rebuilt from what is left of the days that were not kept.
		{"DELETE /v1/sites/archive/days/2020-03-06", `{"views": 1}`},
		{"GET /v1/sites/archive/stats", `{"visitors": 2, "views": 2}`},
	})
	for i, path := range []string{"/storage-free", "/logged", "/past-the-cap"} {
		sendByPost(t, s.URL, storageFreeVisit('A'+byte(i), path), 0)
	}
	expectSteps(t, s, [][2]string{
		// The stored salt makes this the same visitor as before.
		{"GET /v1/sites/blog/stats?path=/storage-free", `{"visitors": 1, "views": 2}`},
		{"GET /v1/sites/blog/stats?path=/merged", `{"visitors": 3, "views": 4}`},
		{"GET /v1/sites/blog/stats?path=(other)", `{"views": 1}`},
		{"GET /v1/key?key=hc:blog:unlinked:all", `{"count": 4}`},
		{"GET /v1/key?key=hc:blog:events:all", `{"count": 1}`},
	})
}

func expectRecordedUsers(t *testing.T, s *testbed.Server) {
	expectSteps(t, s, [][2]string{
		{"GET /v1/sites/blog/activity", `{"users": 2, "events": [{"name": "lesson", "first": "2020-03-05", "last": "2020-03-06"}, {"name": "quiz"}, {"name": "tap"}]}`},
		// The erased user's bit is set on the first day.
		{"GET /v1/bitcount?key=hc:blog:active:lesson:2020-03-05", `{"count": 3}`},
		{"GET /v1/sites/blog/active?event=lesson&list=true", `{"count": 2, "users": ["u1", "ü2"]}`},
		{"GET /v1/sites/blog/calendar?event=lesson&user=u1", `{"days": ["2020-03-05", "2020-03-06"]}`},
		{`POST /v1/sites/blog/checkins {"user": "new", "event": "lesson", "date": "2020-03-07"}`, `{"first": true}`},
		{"GET /v1/getbit?key=hc:blog:active:lesson:2020-03-07&offset=3", `{"value": 1}`},
		{"GET /v1/sites/numbers/active?list=true", `{"users": ["7", "1000"]}`},
		{`PUT /v1/sites/numbers {"user_ids": "string"}`, failsWith(wire.CodeForbidden)},
	})
}

// expectEveryRecord writes to the store too, since some records show only in what a write does.
func expectEveryRecord(t *testing.T, s *testbed.Server, fixture string) {
	var held heldByClients
	if check(t, json.Unmarshal(readFormat1(t, fixture+"/clients.json"), &held)); len(held.Batches) == 0 || len(held.Unchanging) == 0 {
		t.Fatal("the clients hold nothing")
	}
	// A starting server finishes the corrections, the imports and the merge that it finds.
	awaitFields(t, s, "GET /v1/key?key=late", `{"count": 1}`)
	awaitFields(t, s, "GET /v1/sites/late/stats", `{"visitors": 11, "views": 21}`)
	awaitFields(t, s, "GET /v1/key?key=hc:blog:uv:all:/logged", failsWith(wire.CodeNotFound))
	held.expectCredentials(t, s)
	held.expectRetriesIgnored(t, s)
	expectRecordedValues(t, s)
	expectRecordedTraffic(t, s)
	expectRecordedUsers(t, s)
	if strings.Contains(s.Output(), "ERROR") {
		t.Error("the server logged an error")
	}
}

func copyRecordsFolder(t *testing.T) string {
	data := t.TempDir()
	check(t, os.CopyFS(data, os.DirFS(format1+"/records/data")))
	// A clean stop leaves this folder empty, and git keeps no empty folder.
	check(t, os.MkdirAll(filepath.Join(data, "store", "journal"), 0o700))
	return data
}

func serveRedis(t *testing.T, engine *testbed.Cluster) *testbed.Server {
	s := testbed.StartServerOnWith(t, engine.URL(), []string{"HEADCOUNT_ADMIN_TOKEN=" + format1AdminToken})
	s.AdminToken = format1AdminToken
	return s
}

// loadCommands runs a file with a command on each line, whose words are in quotes.
func loadCommands(t *testing.T, engine *testbed.Cluster, name string) {
	var addresses []string
	for _, node := range engine.Primaries {
		addresses = append(addresses, node.Address)
	}
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addresses})
	for line := range strings.Lines(string(readFormat1(t, name))) {
		var words []any
		for line != "" {
			quoted, err := strconv.QuotedPrefix(line)
			check(t, err)
			word, _ := strconv.Unquote(quoted)
			words, line = append(words, word), strings.TrimSpace(line[len(quoted):])
		}
		check(t, client.Do(t.Context(), words...).Err())
	}
	check(t, client.Close())
}

func TestFormat1Records(t *testing.T) {
	t.Parallel()
	s := serveFolder(t, copyRecordsFolder(t))
	expectEveryRecord(t, s, "records")
	expectFields(t, s, s.AdminToken, "GET /v1/key?key=set-as-a-string", `{"type": "hll", "count": 3}`)
}

func TestFormat1RecordsMoveToRedis(t *testing.T) {
	t.Parallel()
	engine := testbed.StartSingle(t)
	succeed(t, testbed.Command(t, "move", "--data", copyRecordsFolder(t), "--store", engine.URL()), "")
	expectEveryRecord(t, serveRedis(t, engine), "records")
}

// engines differ in the names of the notes that a batch leaves.
var engines = map[string]func(*testing.T) *testbed.Cluster{
	"redis":         func(t *testing.T) *testbed.Cluster { return testbed.StartSingle(t) },
	"redis-cluster": func(t *testing.T) *testbed.Cluster { return testbed.StartCluster(t, false) },
}

func TestFormat1Redis(t *testing.T) {
	t.Parallel()
	for fixture, start := range engines {
		t.Run(fixture, func(t *testing.T) {
			t.Parallel()
			engine := start(t)
			loadCommands(t, engine, fixture+"/keys.txt")
			s := serveRedis(t, engine)
			// During an upgrade, a released server tells the others who is online.
			expectSteps(t, s, [][2]string{
				{"GET /v1/sites/numbers/online", `{"online": 1, "pages": [{"path": "/open", "online": 1}]}`},
				{"GET /v1/sites/numbers/users/online", `{"users": ["7"]}`},
				{"GET /v1/sites/blog/status", `{"last_visit": {"path": "/storage-free"}}`},
			})
			expectEveryRecord(t, s, fixture)
			if strings.Contains(s.Output(), "snapshot") {
				t.Error("the server left out a released server's snapshot")
			}
		})
	}
}
