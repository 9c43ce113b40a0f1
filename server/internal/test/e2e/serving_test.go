package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

// ask makes a GET with headers as names and values. The body is closed when the test ends.
func ask(t *testing.T, client *http.Client, address string, headers ...string) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	check(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	check(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func fetchText(t *testing.T, address string, headers ...string) (status int, body string) {
	t.Helper()
	response := ask(t, http.DefaultClient, address, headers...) //nolint:bodyclose // ask closes it
	content, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(content)
}

func TestCommandsAndRedirectsWorkUnderAPathPrefix(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--path-prefix", "/my/stats/")
	root, _ := strings.CutSuffix(server.URL, "/my/stats")
	succeed(t, server.Command("add", "fruit"), "apple\npear\n")
	expectCount(t, server, 2, "fruit")
	succeed(t, server.Command("backup", "-"), "")
	if landed := ask(t, http.DefaultClient, server.URL); landed.StatusCode != http.StatusOK || landed.Request.URL.Path != "/my/stats/dashboard" { //nolint:bodyclose // ask closes it
		t.Errorf("landed on %v with %s", landed.Request.URL, landed.Status)
	}
	for _, outside := range []string{"/healthz", "/my/statshealthz"} {
		if status, body := fetchText(t, root+outside); status != http.StatusNotFound || !strings.Contains(body, "/my/stats/") {
			t.Errorf("%s: %d %s", outside, status, body)
		}
	}
}

func TestServeRefusesBadPrefixAndTLSFlags(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--path-prefix stats":              "path prefix",
		"--path-prefix /a/../b":            "path prefix",
		"--tls-cert a.pem":                 "both a certificate and a key",
		"--tls-cert a.pem --tls-key b.pem": "a.pem",
		"--acme-domain https://stats.test --acme-directory http://127.0.0.1:0": "must be a name",
	} {
		expectFailure(t, testbed.Command(t, strings.Fields("serve --http 127.0.0.1:0 "+flags)...), want)
	}
}

func TestAProxyThatHidesAddressesIsNamedOnce(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, trusted, forwarded, want string }{
		{"well set up", "127.0.0.0/8", "192.0.2.N", ""},
		{"not trusted", "10.0.0.0/8", "192.0.2.N", "not trusted"},
		{"no header", "127.0.0.0/8", "", "same address"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := testbed.StartServer(t, "--trusted-proxy", c.trusted)
			for i := range 45 {
				fetchText(t, server.URL+"/v1/sync", "Origin", "https://blog.test", "User-Agent", fmt.Sprint("Browser/", i),
					"X-Forwarded-For", strings.Replace(c.forwarded, "N", fmt.Sprint(i), 1))
			}
			_, status := fetchText(t, server.URL+"/v1/status", "Authorization", "Bearer "+server.AdminToken)
			check(t, server.Signal(syscall.SIGTERM))
			for _, told := range []string{status, server.Output()} {
				if strings.Count(told, "--trusted-proxy") != min(len(c.want), 1) || !strings.Contains(told, c.want) || strings.Contains(told, "192.0.2.") {
					t.Errorf("want %q in %s", c.want, told)
				}
			}
		})
	}
}

func TestAStopDelayFailsReadinessAndGoesOnServing(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--stop-delay", "10m")
	go func() { _ = server.Signal(syscall.SIGTERM) }()
	testbed.Eventually(t, "/readyz to fail", func() bool {
		status, _ := fetchText(t, server.URL+"/readyz")
		return status == http.StatusServiceUnavailable
	})
	succeed(t, server.Command("add", "fruit"), "apple\n")
	expectCount(t, server, 1, "fruit")
}

func TestSIGTERMEndsStreamsAndFinishesRequests(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t, "--demo")
	stream := ask(t, http.DefaultClient, server.URL+"/v1/sites/demo/users/online/events", "Authorization", "Bearer "+server.AdminToken) //nolint:bodyclose // ask closes it
	conn, err := net.Dial("tcp", strings.TrimPrefix(server.URL, "http://"))
	check(t, err)
	defer func() { _ = conn.Close() }()
	const body = `{"key":"fruit","elements":["apple"]}`
	_, err = fmt.Fprintf(conn, "POST /v1/pfadd HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", server.AdminToken, len(body))
	check(t, err)
	answers := bufio.NewReader(conn)
	expect := func(status int) {
		response, err := http.ReadResponse(answers, nil)
		check(t, err)
		if check(t, response.Body.Close()); response.StatusCode != status {
			t.Fatalf("got %s, want %d", response.Status, status)
		}
	}
	expect(http.StatusContinue)

	stopped := make(chan error, 1)
	go func() { stopped <- server.Signal(syscall.SIGTERM) }()
	if text, err := io.ReadAll(stream.Body); err != nil || !strings.HasPrefix(string(text), ": listening") {
		t.Fatalf("the stream gave %q, %v", text, err)
	}
	_, err = io.WriteString(conn, body)
	check(t, err)
	expect(http.StatusOK)
	check(t, <-stopped)
	server.Restart()
	expectCount(t, server, 1, "fruit")
}
