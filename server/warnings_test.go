package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	redis "github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

func TestAnswersWarnOfWhatTheyDidNotUnderstand(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"public_counts":true}`)
	s.expect(asAdmin, "POST /v1/sites/blog/checkins", `{"user":"ann","event":"a"}`, `{}`)
	for _, c := range []struct{ route, body, mention string }{
		{"GET ~/stats?contry=US", "", `"contry" was ignored`},
		{"GET ~/stats?site=shop", "", `"site" was ignored`},
		{"GET ~/stats?format=csv&%E5%9B%BD%0A=1", "", `"国\n" was ignored`},
		{"GET ~/badge.svg?figur=views", "", `"figur"`},
		{"GET /v1/pfcount?key=a&key=b&op=intersect", "", `"op" was ignored`},
		{"GET /v1/keys?site=blog", "", `"site" was ignored`},
		{"GET /v1/status?x", "", `"x" was ignored`},
		{"GET ~/active?event=a&event=b", "", `only the first, "a"`},
		{"GET ~/active?event=a&limit=5", "", `"limit" was ignored`},
		{"GET ~/active?event=b", "", `no event "b"`},
		{"GET ~/retention?event=b", "", `no event "b"`},
		{"GET ~/calendar?user=ann&event=b", "", `no event "b"`},
		{"GET ~/checkins?user=ann&event=b", "", `no event "b"`},
		{"POST ~/query", `{"where":{"and":[{"event":"a"},{"not":{"event":"b"}},{"event":"b"}]}}`, `no event "b"`},
		{"POST /v1/sketch?key=s", "", "the body is empty"},
		{"GET /v1/keys?prefix=r:*", "", "no wildcard"},
		{"POST /v1/tokens", `{"name":"t","prefixes":["shop:*"]}`, "no wildcard"},
		{"GET ~/stats?path=/a&path=/b&by=day&from=2024-01-01&to=2024-01-02&format=json", "", ""},
		{"GET ~/active?event=a&list=true&limit=1&every=false&site=blog", "", ""},
		{"GET ~/users/online?user=ann&limit=1", "", ""},
		{"GET /v1/pfcount?key=a&key=b&site=blog", "", ""},
	} {
		answer := s.do(asAdmin, strings.Replace(c.route, "~", "/v1/sites/blog", 1), c.body)
		var inHeader []string
		for _, quoted := range answer.header.Values("Headcount-Warning") {
			warning, _ := strconv.Unquote(quoted)
			inHeader = append(inHeader, warning)
		}
		if answer.status != http.StatusOK || len(inHeader) != min(len(c.mention), 1) || !strings.Contains(strings.Join(inHeader, ""), c.mention) {
			t.Errorf("%s: %d with %q, want %q", c.route, answer.status, inHeader, c.mention)
		}
		var fields struct{ Warnings []string }
		if json.Unmarshal(answer.body, &fields) == nil && !slices.Equal(fields.Warnings, inHeader) {
			t.Errorf("%s: the body has %q, and the header %q", c.route, fields.Warnings, inHeader)
		}
	}
	s.expect(nil, "GET /v1/sites/blog/stats?from=2024-01-01&x=1", "", `{"warnings":["the parameter \"x\" was ignored: this request does not use it"]}`)
	if many := s.expect(asAdmin, "GET /v1/sites?a&b&c&d&e&f&g&h&i&j&k&l", "", `{}`)["warnings"].([]any); len(many) != 10 {
		t.Errorf("there are %d warnings", len(many))
	}
}

func TestKeysWithExtremeValuesAreListed(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{RESP: "127.0.0.1:0"})
	port := redis.NewClient(&redis.Options{Addr: s.resp})
	defer func() { _ = port.Close() }()
	if err := errors.Join(port.IncrBy(t.Context(), "k", 1<<53+1).Err(), port.Do(t.Context(), "EXPIREAT", "k", 1798599337000).Err()); err != nil {
		t.Fatal(err)
	}
	s.expect(asAdmin, "GET /v1/key?key=k", "", `{"count_text":"9007199254740993","expires_at":"9999-12-31T23:59:59.999Z","expires_at_ms_text":"1798599337000000"}`)
	if keys := s.expect(asAdmin, "GET /v1/keys", "", `{}`)["keys"].([]any); len(keys) != 1 {
		t.Errorf("the keys are %v", keys)
	}
}

func TestTypedPathsAndOrigins(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"public_counts":true}`)
	const site = " /v1/sites/blog"
	s.beacon(browserAt("192.0.2.1"), batch(1, 1, viewOf("/blog", 1), viewOf("/blog/a", 2), viewOf("/old/blog/b", 3)))
	host := strings.TrimPrefix(blogOrigin, "https://")
	for path, views := range map[string]int{" /blog/a ": 1, " /blog/* ": 2, "http://example.com/blog/*": 2, host + "/blog/*": 2, host + "/blog/a": 1, " ": 3} {
		s.expect(asAdmin, "GET"+site+"/stats?path="+url.QueryEscape(path), "", fmt.Sprintf(`{"views":%d}`, views))
	}
	const padded = " blog "
	for search, total := range map[string]int{"/blog/*": 2, padded: 3, "*/b*": 3, blogOrigin + "/blog/a": 1, "/blog/a/": 1} {
		s.expect(asAdmin, "GET"+site+"/pages?search="+url.QueryEscape(search), "", fmt.Sprintf(`{"total":%d}`, total))
	}
	s.expectError(nil, "GET"+site+"/stats?path=/blog/*+", "", http.StatusForbidden, wire.CodeForbidden, "need a token")
	s.expectError(asAdmin, "POST"+site+"/merge", `{"from":"/blog","into":"/posts/*"}`, http.StatusBadRequest, wire.CodeMalformed, "many pages")
	s.expectError(asAdmin, "PUT"+site+"/starting", `{"path":"/posts/*","views":1}`, http.StatusBadRequest, wire.CodeMalformed, "many pages")
	for _, scheme := range []string{"htps", "htp", "httsp", "httpss", "hhtps", "ttps", "httos", "wss"} {
		s.expectError(asAdmin, "PUT"+site, `{"origins":["`+scheme+`://example.com"]}`, http.StatusBadRequest, wire.CodeMalformed, "https://")
	}
	s.expect(asAdmin, "PUT"+site, `{"origins":["capacitor://localhost","chrome-extension://abc","app://x"]}`, `{}`)
}

func TestStartingValuesAreToldApartAndSurviveAStaleRemoval(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	const site = " /v1/sites/blog"
	s.beacon(browserAt("192.0.2.1"), batch(1, 1, viewOf("/new", 1)))
	s.expect(asAdmin, "PUT"+site+"/starting", `{"path":"/old","visitors":1,"views":10}`, `{}`)
	s.expect(asAdmin, "PUT"+site+"/starting", `{"path":"/new","visitors":2,"views":20}`, `{}`)
	s.expect(asAdmin, "POST"+site+"/merge", `{"from":"/old","into":"/new"}`, `{}`)
	s.expectError(asAdmin, "PUT"+site+"/starting", `{"path":"/old"}`, http.StatusNotFound, wire.CodeNotFound, "merged")
	s.expectError(asAdmin, "PUT"+site+"/starting", `{"path":"/old","views":12}`, http.StatusNotFound, wire.CodeNotFound, "merged")
	s.expect(asAdmin, "GET"+site+"/stats?path=/new", "", `{"views":31,"starting_views":30}`)
	s.expect(asAdmin, "GET"+site+"/pages", "", `{"starting_views":30}`)
	if csv := s.do(asAdmin, "GET"+site+"/stats?path=/new&by=day&format=csv&rest=true", "").body; !strings.HasSuffix(string(csv), ",1,1\n(starting values),,30\n") {
		t.Errorf("the CSV is %q", csv)
	}
}
