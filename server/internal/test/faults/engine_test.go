package faults

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

var engineShapes = []string{"single", "cluster"}

func startEngine(t *testing.T, shape string, flags ...string) *testbed.Cluster {
	if shape == "single" {
		return testbed.StartSingle(t, flags...)
	}
	return testbed.StartCluster(t, false, flags...)
}

func tellEach(t *testing.T, engine *testbed.Cluster, command string) {
	t.Helper()
	var arguments []any
	for word := range strings.FieldsSeq(command) {
		arguments = append(arguments, word)
	}
	for _, node := range engine.Primaries {
		if err := node.Client.Do(t.Context(), arguments...).Err(); err != nil {
			t.Fatal(command, err)
		}
	}
}

func (d doors) expect(route, body string, wanted int, text string) {
	d.t.Helper()
	if status, answer, err := d.send("", route, body); status != wanted || !strings.Contains(string(answer), text) {
		d.t.Errorf("%s: got %d %s %v, want %d %s", route, status, answer, err, wanted, text)
	}
}

func TestTrialEngineOutOfMemory(t *testing.T) {
	t.Parallel()
	f := startDeployment(t, testbed.StartSingle(t), "")
	for range sized(3, 100) {
		tellEach(t, f.engine, "script flush")
		f.awaitAcks()
	}
	d := doorsOf(t, f.servers[0])
	d.ask("POST /v1/pfadd", `{"key":"spare","elements":["a"]}`)
	tellEach(t, f.engine, "config set maxmemory 1")
	d.expect("POST /v1/pfadd", `{"key":"spare","elements":["b"]}`, http.StatusServiceUnavailable, "out of memory")
	d.Restart()
	d.expect("GET /v1/pfcount?key=spare", "", http.StatusOK, `"count":1`)
	d.expect("GET /readyz", "", http.StatusServiceUnavailable, "out of memory")
	d.expect("PUT /v1/sites/blog", `{"public":[]}`, http.StatusOK, "")
	d.expect("POST /v1/sites/blog/checkins", `{"user":"ann"}`, http.StatusServiceUnavailable, "out of memory")
	if f.engine.Primaries[0].Client.HExists(t.Context(), "{hc}hc:records", "user/blog/ann").Val() {
		t.Error("the dictionary of a full engine grew")
	}
	d.expect("DELETE /v1/key?key=spare", "", http.StatusOK, "")
	d.expect("GET /v1/pfcount?key=spare", "", http.StatusOK, `"count":0`)
	tellEach(t, f.engine, "config set maxmemory 0")
	f.awaitAcks()
	acked, lost := f.finish(true)
	t.Logf("%d acked writes, %d lost", acked, lost)
}

// failedStart returns what a server prints that cannot use its store.
func failedStart(t *testing.T, url string) string {
	t.Helper()
	command := testbed.Command(t, "serve", "--store", url, "--http", "127.0.0.1:0", "--resp", "off", "--log-format", "json")
	command.Env = append(command.Env, "HEADCOUNT_ADMIN_TOKEN=shared-admin-token")
	output, err := command.CombinedOutput()
	if err == nil {
		t.Fatalf("the server started: %s", output)
	}
	return string(output)
}

// useEveryCommand writes and reads through each script.
func (d doors) useEveryCommand() {
	d.t.Helper()
	d.ask("PUT /v1/sites/blog", `{"origins":["*"]}`)
	if err := connectVisitor(d.t, d, 1).visit(); err != nil {
		d.t.Fatal(err)
	}
	d.ask("POST /v1/setbit", `{"key":"bits","offset":9,"value":1}`)
	d.expect("GET /v1/getbit?key=bits&offset=9", "", http.StatusOK, `"value":1`)
	d.expect("GET /v1/keys", "", http.StatusOK, `"bits"`)
	d.expect("GET /v1/sites/blog/pages", "", http.StatusOK, `"views":1`)
	d.expect("GET /readyz", "", http.StatusOK, "")
}

func TestEnginePasswords(t *testing.T) {
	t.Parallel()
	// Every password here has this word, which nothing may show.
	const secret = "sesame"
	for _, shape := range engineShapes {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			engine := startEngine(t, shape)
			tellEach(t, engine, "acl setuser counter on >sesame/@2 ~* +@all -@dangerous +info")
			tellEach(t, engine, "config set requirepass sesame1")
			as := func(credentials string) string { return strings.Replace(engine.URL(), "//", "//"+credentials, 1) }
			for credentials, cause := range map[string]string{
				"": "password", ":sesame3@": "password", "counter:sesame1@": "password", "sesame1@": "password",
				"counter:sesame/@2@": "percent-encode", ":1/sesame@": "percent-encode", ":1?sesame@": "percent-encode", ":1#sesame@": "percent-encode",
			} {
				if output := failedStart(t, as(credentials)); !strings.Contains(output, cause) || strings.Contains(output, secret) {
					t.Errorf("with %q: %s", credentials, output)
				}
			}

			user := doorsOf(t, testbed.StartServerOn(t, as("counter:sesame%2F%402@"), "--log-level", "debug", "--log-format", "json"))
			user.useEveryCommand()
			plain := doorsOf(t, testbed.StartServerOn(t, as(":sesame1@")))
			plain.expect("GET /v1/bitcount?key=bits", "", http.StatusOK, `"count":1`)

			tellEach(t, engine, "acl setuser counter resetpass >another")
			tellEach(t, engine, "client kill user counter")
			user.expect("POST /v1/pfadd", `{"key":"k","elements":["a"]}`, http.StatusServiceUnavailable, "busy")
			testbed.Eventually(t, "the cause in the log", func() bool {
				user.expect("GET /readyz", "", http.StatusServiceUnavailable, "busy")
				return strings.Contains(user.Output(), "WRONGPASS")
			})
			for _, d := range []doors{user, plain} {
				for _, route := range []string{"GET /metrics", "GET /v1/status", "GET /readyz"} {
					if _, answer, err := d.send("", route, ""); err != nil || strings.Contains(string(answer)+d.Output(), secret) {
						t.Errorf("%s or the log shows the password: %v\n%s", route, err, answer)
					}
				}
			}
		})
	}
}

func TestTheRedisLibraryWritesToOurLog(t *testing.T) {
	t.Parallel()
	engine := testbed.StartSingle(t)
	d := doorsOf(t, testbed.StartServerOn(t, engine.URL(), "--log-level", "debug", "--log-format", "json"))
	engine.Primaries[0].Kill()
	d.expect("GET /readyz", "", http.StatusServiceUnavailable, "busy")
	testbed.Eventually(t, "the library's line", func() bool { return strings.Contains(d.Output(), "failed to dial") })
	for line := range strings.Lines(d.Output()) {
		if strings.Contains(line, "failed to dial") && !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}
