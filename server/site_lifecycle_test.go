package server_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestARecreatedSiteKeepsItsUsersKindOfID(t *testing.T) {
	t.Parallel()
	s := startCounting(t, `{"user_ids":"integer"}`)
	s.expect(asAdmin, "POST /v1/sites/blog/checkins", `{"user":0}`, `{"first":true}`)
	s.expect(asAdmin, "DELETE /v1/sites/blog", "", `{}`)
	s.expectError(asAdmin, "PUT /v1/sites/blog", `{"user_ids":"string"}`, http.StatusForbidden, wire.CodeForbidden, "must be integer")
	s.expect(asAdmin, "PUT /v1/sites/blog", `{}`, `{"user_ids":"integer"}`)
	s.expectError(asAdmin, "POST /v1/sites/blog/checkins", `{"user":"alice"}`, http.StatusBadRequest, wire.CodeOutOfRange, "whole number")
	s.expect(asAdmin, "POST /v1/sites/blog/checkins", `{"user":0}`, `{"first":false}`)

	s.expect(asAdmin, "PUT /v1/sites/shop", `{}`, `{}`)
	s.expect(asAdmin, "POST /v1/sites/shop/checkins", `{"user":"alice"}`, `{"first":true}`)
	s.expect(asAdmin, "DELETE /v1/sites/shop", "", `{}`)
	s.expectError(asAdmin, "PUT /v1/sites/shop", `{"user_ids":"integer"}`, http.StatusForbidden, wire.CodeForbidden, "must be string")
	s.expect(asAdmin, "DELETE /v1/sites/shop?erase=true", "", `{"existed":false}`)
	s.expect(asAdmin, "PUT /v1/sites/shop", `{"user_ids":"integer"}`, `{}`)
	s.expect(asAdmin, "POST /v1/sites/shop/checkins", `{"user":0}`, `{"first":true}`)
}

func TestErasingASiteLeavesNothingOfItAndAllOfItsNeighbour(t *testing.T) {
	t.Parallel()
	s := startBlog(t, `{"prefix":"blog:likes:","type":"hll"}`)
	const log = `{"texts":["","/a"],"hits":[{"url":1,"time":1700000000,"register":1,"rank":1,"fingerprint":5}]}`
	fill := func(site string) {
		s.expect(asAdmin, "POST /v1/sites/"+site+"/log", log, `{"counted":1}`)
		s.expect(asAdmin, "POST /v1/sites/"+site+"/merge", `{"from":"/a","into":"/b"}`, `{}`)
		s.expect(asAdmin, "POST /v1/sites/"+site+"/checkins", `{"user":"ann","request_id":"r"}`, `{"first":true}`)
	}
	fill("blog")
	fill("blog2")
	for _, key := range []string{"blog:likes:1", "blog:backend"} {
		s.expect(asAdmin, "POST /v1/pfadd", `{"key":"`+key+`","elements":[1]}`, `{}`)
	}
	secret := s.expect(asAdmin, "GET /v1/sites/blog/secret", "", `{}`)["secret"]

	// The caller leaves at once, and the second request finishes the job.
	ctx, leave := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer leave()
	request, _ := http.NewRequestWithContext(ctx, http.MethodDelete, s.url+"/v1/sites/blog?erase=true", nil)
	request.Header = asAdmin
	if answer, err := http.DefaultClient.Do(request); err == nil {
		t.Fatal("the erasure did not wait for other servers", answer.Body.Close())
	}
	for s.do(asAdmin, "GET /v1/sites/blog", "").status == http.StatusOK {
		time.Sleep(10 * time.Millisecond)
	}
	s.expectError(asAdmin, "PUT /v1/sites/blog", `{}`, http.StatusServiceUnavailable, wire.CodeBusy, "being erased")
	s.expect(asAdmin, "DELETE /v1/sites/blog?erase=true", "", `{}`)

	s.expect(asAdmin, "GET /v1/keys?prefix=hc:blog:", "", `{"keys":[]}`)
	s.expect(asAdmin, "GET /v1/keys?prefix=blog:likes:", "", `{"keys":[]}`)
	s.expect(asAdmin, "GET /v1/pfcount?key=blog:backend", "", `{"count":1}`)
	s.expect(asAdmin, "GET /v1/sites/blog2/stats?path=/a", "", `{"views":1}`)
	s.expect(asAdmin, "POST /v1/sites/blog2/checkins", `{"user":"ann"}`, `{"first":false}`)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{}`, `{}`)
	s.expect(asAdmin, "GET /v1/sites/blog/activity", "", `{"events":[],"users":0}`)
	s.expect(asAdmin, "GET /v1/sites/blog/calendar?user=ann", "", `{"known":false}`)
	if s.expect(asAdmin, "GET /v1/sites/blog/secret", "", `{}`)["secret"] == secret {
		t.Error("the new site has the old one's secret")
	}
	fill("blog")
	s.expect(asAdmin, "GET /v1/sites/blog/pages", "", `{"total":1}`)
	s.expect(asAdmin, "GET /v1/sites/blog/active", "", `{"count":1}`)
}

func TestNeitherASlowRequestNorASocketOutlivesAnErasure(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	ann := s.connectUser("ann")
	body, send := io.Pipe()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+"/v1/sites/blog/activity", body)
	request.Header = asAdmin
	status := make(chan string)
	go func() {
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			status <- err.Error()
			return
		}
		_ = answer.Body.Close()
		status <- answer.Status
	}()
	_, _ = io.WriteString(send, `{"days":[{"date":"2024-01-01",`)
	s.expect(asAdmin, "GET /v1/sites/blog/users/online", "", `{"count":1}`)
	s.expect(asAdmin, "DELETE /v1/sites/blog?erase=true", "", `{"existed":true}`)
	_, _ = io.WriteString(send, `"users":["bob"]}]}`)
	_ = send.Close()
	if <-status != "404 Not Found" {
		t.Error("the backfill was not refused")
	}
	if _, told := ann.next().(wire.Error); !told {
		t.Error("the user's socket stayed open")
	}
	s.expect(asAdmin, "GET /v1/keys?prefix=hc:blog:", "", `{"keys":[]}`)
}

func TestEventsShrinkAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	const site = " /v1/sites/blog"
	for _, checkIn := range []string{`"stray","date":"1970-01-01"`, `"ann","date":"2024-05-01"`, `"stray","event":"typo"`, `"ann","event":"trial"`} {
		s.expect(asAdmin, "POST"+site+"/checkins", `{"user":`+checkIn+`}`, `{"first":true}`)
	}
	s.expect(asAdmin, "DELETE"+site+"/users?user=stray", "", `{"existed":true}`)
	s.expectError(asAdmin, "DELETE"+site+"/activity", "", http.StatusBadRequest, wire.CodeMalformed, "event is required")
	s.expectError(asAdmin, "DELETE"+site+"/activity?event=trial&user=ann", "", http.StatusBadRequest, wire.CodeMalformed, "nothing was deleted")
	s.expect(asAdmin, "DELETE"+site+"/activity?event=trial", "", `{"existed":true}`)
	s.expect(asAdmin, "DELETE"+site+"/activity?event=trial", "", `{"existed":false}`)
	s.expect(asAdmin, "GET"+site+"/activity", "", `{"events":[{"name":"check-in","first":"2024-05-01","last":"2024-05-01"}],"users":1}`)
	s.expect(asAdmin, "GET /v1/keys?prefix=hc:blog:active:trial", "", `{"keys":[]}`)
	s.expect(asAdmin, "POST"+site+"/checkins", `{"user":"ann","event":"trial"}`, `{"first":true}`)
	s.expect(asAdmin, "GET"+site+"/active?event=trial", "", `{"count":1}`)
}

func TestAConditionalPutNeitherCreatesNorOverwrites(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	with := func(name, value string) http.Header {
		header := asAdmin.Clone()
		header.Set(name, value)
		return header
	}
	refused := func(header http.Header, site, mention string) {
		s.expectError(header, "PUT /v1/sites/"+site, `{"page_cap":5}`, http.StatusPreconditionFailed, "precondition_failed", mention)
	}
	tag := s.do(asAdmin, "GET /v1/sites/blog", "").header.Get("ETag")
	s.expect(with("If-Match", "W/"+tag), "PUT /v1/sites/blog", `{"page_cap":7}`, `{"page_cap":7}`)
	refused(with("If-Match", tag), "blog", "have changed")
	refused(with("If-None-Match", "*"), "blog", "already")
	refused(with("If-Match", "*"), "gone", "no site")
	s.expect(with("If-None-Match", "*"), "PUT /v1/sites/gone", `{}`, `{"page_cap":50000}`)
}

func TestOnlyTheLostWritesAreLostWhenTheEngineGoesBack(t *testing.T) {
	t.Parallel()
	engine := testbed.StartSingle(t)
	node, s := engine.Primaries[0], start(t, server.Config{Store: "redis://" + engine.Primaries[0].Address, TrustedProxies: loopbacks})
	const site = " /v1/sites/blog"
	s.expect(asAdmin, "PUT"+site, `{"origins":["`+blogOrigin+`"]}`, `{}`)
	s.expect(asAdmin, "POST"+site+"/checkins", `{"user":"ann","date":"2024-05-01"}`, `{}`)
	s.beacon(browserAt("192.0.2.1"), batch(1, 1, viewOf("/old", 1)))
	if err := node.Client.Save(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	s.expect(asAdmin, "POST"+site+"/checkins", `{"user":"lost","date":"2024-05-02"}`, `{}`)
	s.beacon(browserAt("192.0.2.1"), batch(2, 1, viewOf("/new", 1)))
	node.Restart(t)
	for s.do(nil, "GET /readyz", "").status != http.StatusOK {
		time.Sleep(10 * time.Millisecond)
	}
	s.expect(asAdmin, "POST"+site+"/checkins", `{"user":"ann","date":"2024-05-02"}`, `{"first":true}`)
	s.beacon(browserAt("192.0.2.1"), batch(3, 1, viewOf("/new", 2)))
	s.expect(asAdmin, "GET"+site+"/active?from=2024-05-02&to=2024-05-02", "", `{"count":1}`)
	s.expect(asAdmin, "GET"+site+"/pages?search=new", "", `{"pages":[{"path":"/new","visitors":1,"views":1,"online":0}]}`)
	s.expect(asAdmin, "DELETE"+site+"/users?user=ann", "", `{"existed":true}`)
	s.expect(asAdmin, "GET /v1/bitcount?key=hc:blog:active:check-in:2024-05-02", "", `{"count":0}`)
}

func TestOneKindOfRefusalHidesNoOther(t *testing.T) {
	t.Parallel()
	s := startBlog(t, "")
	for _, origin := range []string{"https://new.example", "null"} {
		s.post(http.Header{"Origin": {origin}, "User-Agent": {firefoxAgent}}, message(pageHi))
	}
	s.beacon(http.Header{"Origin": {blogOrigin}, "User-Agent": {"Googlebot/2.1"}}, batch(1, 1, viewOf("/", 1)))
	expectRefusals := func(want ...string) {
		t.Helper()
		var got []string
		for _, refusal := range s.expect(asAdmin, "GET /v1/sites/blog/status", "", `{}`)["refusals"].([]any) {
			got = append(got, fmt.Sprint(cmp.Or(refusal.(map[string]any)["origin"], refusal.(map[string]any)["code"])))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("the refusals are %q, not %q", got, want)
		}
	}
	expectRefusals("bot", "https://new.example", "null")
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["https://*.example"]}`, `{}`)
	expectRefusals("bot", "null")
	s.expect(asAdmin, "DELETE /v1/sites/blog", "", `{}`)
	s.expect(asAdmin, "PUT /v1/sites/blog", `{}`, `{}`)
	expectRefusals()
}
