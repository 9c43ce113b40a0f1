package server_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
	"github.com/headcount/headcount/server/internal/test/testbed"
	"github.com/headcount/headcount/server/internal/test/testbed/stores"
)

// twoServers stand over one Cluster, which has the site "blog".
type twoServers struct {
	a, b   *running
	engine *testbed.Cluster
}

func startTwoServers(t *testing.T, public string) twoServers {
	engine := stores.EmptyCluster(t)
	config := server.Config{Store: engine.URL(), TrustedProxies: loopbacks}
	pair := twoServers{start(t, config), start(t, config), engine}
	pair.a.expect(asAdmin, "PUT /v1/sites/blog", `{"origins":["`+blogOrigin+`"],"public":[`+public+`]}`, `{}`)
	return pair
}

func (pair twoServers) inTurn(i int) *running { return []*running{pair.a, pair.b}[i%2] }

// race runs calls at once, half of them through each server.
func (pair twoServers) race(calls int, call func(s *running, i int)) {
	var racing sync.WaitGroup
	for i := range calls {
		racing.Go(func() { call(pair.inTurn(i), i) })
	}
	racing.Wait()
}

// expectSpread checks that each primary has at least a fifth of the keys that match.
func (pair twoServers) expectSpread(t *testing.T, pattern string) {
	t.Helper()
	var held [3]int
	for i, node := range pair.engine.Primaries {
		held[i] = len(node.Client.Keys(t.Context(), pattern).Val())
	}
	if least := min(held[0], held[1], held[2]); least == 0 || 5*least < held[0]+held[1]+held[2] {
		t.Errorf("the primaries hold %v of the keys %s", held, pattern)
	}
}

func (pair twoServers) scans(t *testing.T) (stats string) {
	for _, node := range pair.engine.Primaries {
		stats += node.Client.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_scan") + "\n"
	}
	return stats
}

func (s *running) awaitStatus(header http.Header, route string, status int) {
	s.t.Helper()
	testbed.Eventually(s.t, route+" to answer "+strconv.Itoa(status), func() bool { return s.do(header, route, "").status == status })
}

func TestTwoServersApplyARetryOnceAndWatchesSeeIt(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, "")
	one, other, watcher := pair.a.connect(nil, adminHi), pair.b.connect(nil, adminHi), pair.b.connect(nil, adminHi)
	watcher.send(wire.Watch{Request: 1, Key: "n"})
	watcher.expect(wire.Count{Request: 1})
	mixed := batch(1, 1, increment("n", 1), add("n", "x"), add("a", "x", "y"), set("b", 1, 2))
	for _, c := range []*socket{one, other} {
		c.send(mixed)
		c.expectAck("1:wrong_type")
	}
	watcher.expect(wire.Count{Request: 1, Value: 1})

	other.send(batch(1, 2, unset("b", 1)))
	other.expectAck()
	one.send(mixed, query(1, "n"), query(2, "a"), query(3, "b"))
	one.expectAck("1:wrong_type")
	one.expect(wire.Count{Request: 1, Value: 1}, wire.Count{Request: 2, Value: 2}, wire.Count{Request: 3, Value: 1})

	pair.race(100, func(s *running, i int) {
		if status, frames := s.post(nil, message(adminHi, batch(byte(2+i/4), 1, increment("x", 1), increment("y", 2)))); status != http.StatusOK {
			t.Error(status, frames)
		}
	})
	if x, y := pair.a.countOf("x"), pair.b.countOf("y"); x != 25 || y != 50 {
		t.Errorf("25 batches, each sent four times at once, counted %d and %d", x, y)
	}
}

func TestTwoServersShareSitesAndTheirSettings(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, `{"prefix":"blog:","type":"counter"}`)
	page := pair.b.connect(asPage, pageHi)
	page.send(batch(1, 1, increment("blog:n", 1)))
	page.expectAck()

	pair.a.expect(asAdmin, "PUT /v1/sites/blog", `{"public":[],"public_counts":true}`, `{}`)
	pair.b.awaitStatus(nil, blogReport+"counts", http.StatusOK)
	page.send(batch(1, 2, increment("blog:n", 1)))
	page.expectAck("0:forbidden")

	pair.race(2, func(s *running, i int) {
		s.expect(asAdmin, "PUT /v1/sites/blog", []string{`{"page_cap":7}`, `{"timezone":"Asia/Tokyo"}`}[i], `{}`)
	})
	for i := range 2 {
		pair.inTurn(i).expect(asAdmin, "GET /v1/sites/blog", "", `{"page_cap":7,"timezone":"Asia/Tokyo"}`)
	}
	pair.a.expect(asAdmin, "DELETE /v1/sites/blog", "", `{"existed":true}`)
	pair.b.expectError(asAdmin, "GET /v1/sites/blog", "", http.StatusNotFound, wire.CodeUnknownSite, "blog")
}

func TestTwoServersShareAQuotaAndCountItOnce(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, `{"prefix":"blog:","type":"counter","max_keys":12}`)
	create := func(s *running, i int) {
		s.beacon(pageAt("192.0.2."+strconv.Itoa(i)), batch(byte(i), 1, increment("blog:"+strconv.Itoa(i), 1)))
	}
	create(pair.a, 100)
	scans := pair.scans(t)
	pair.race(60, create)
	if after := pair.scans(t); after != scans {
		t.Errorf("writes scanned the engine:\n%s%s", scans, after)
	}
	if keys := pair.b.expect(asAdmin, "GET /v1/keys?prefix=blog:", "", `{}`)["keys"].([]any); len(keys) != 12 {
		t.Errorf("a quota of 12 let %d keys in", len(keys))
	}
}

func TestTwoServersReportAndCorrectVisitsWithoutScanning(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, "")
	scans := pair.scans(t)
	pair.race(120, func(s *running, i int) {
		s.beacon(browserAt("192.0.2.1"), batch(byte(i), 1, viewOf("/"+strconv.Itoa(i/4), i%4)))
	})
	pair.expectSpread(t, "hc:blog:*")
	for i := range 2 {
		pair.inTurn(i).expect(asAdmin, blogReport+"stats?by=day", "", `{"visitors":4,"views":120}`)
		pair.inTurn(i).expect(asAdmin, blogReport+"pages", "", `{"total":30}`)
	}
	pair.race(2, func(s *running, i int) {
		s.beacon(browserAt("192.0.2.2"), batch(byte(200+i), 1, storageFreeView("/free")))
	})
	pair.a.expect(asAdmin, blogReport+"stats?path=/free", "", `{"visitors":1,"views":2}`)

	pair.race(20, func(s *running, i int) {
		s.expect(asAdmin, "POST /v1/sites/blog/merge", fmt.Sprintf(`{"from":"/%d","into":"/0"}`, 1+i/2), `{"into":"/0"}`)
	})
	day := pair.b.expect(asAdmin, blogReport+"stats?path=/0", "", `{"visitors":4,"views":44}`)["to"].(string)
	pair.race(2, func(s *running, _ int) { s.expect(asAdmin, "DELETE /v1/sites/blog/days/"+day, "", `{}`) })
	if after := pair.scans(t); after != scans {
		t.Errorf("visits, reports or corrections scanned the engine:\n%s%s", scans, after)
	}
	pair.a.expectCounts(map[string]int64{"pv:all": 0, "uv:all": 0, "pv:all:/0": 0, "pv:all:/1": 0, "pv:all:/29": 0, "pv:" + day: 0})
}

func TestTwoServersImportOnce(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, "")
	for round := range int64(10) {
		pair.race(4, func(s *running, _ int) { s.expectImport(importedCounter("n", 40+round), "") })
		if got := pair.a.countOf("n"); got != 40+round {
			t.Fatalf("a counter of %d was imported as %d", 40+round, got)
		}
	}
	pair.race(20, func(s *running, i int) {
		s.expect(asAdmin, "POST /v1/sites/blog/log",
			fmt.Sprintf(`{"texts":["","/a"],"hits":[{"fingerprint":%d,"time":1735732800,"url":1,"register":%[1]d,"rank":1}]}`, 1+i/4), `{}`)
	})
	pair.b.expect(asAdmin, blogReport+"stats?path=/a", "", `{"visitors":5,"views":5}`)
}

func TestTwoServersGiveEachUserOneBitAndOneFirst(t *testing.T) {
	t.Parallel()
	const users, devices = 25, 6
	pair := startTwoServers(t, "")
	scans := pair.scans(t)
	var firsts [users]atomic.Int32
	pair.race(users*devices, func(s *running, i int) {
		body := fmt.Sprintf(`{"user":"u%d","date":"2025-01-01","request_id":"%d"}`, i/devices, i)
		first := s.expect(asAdmin, "POST /v1/sites/blog/checkins", body, `{}`)["first"].(bool)
		pair.inTurn(i+1).expect(asAdmin, "POST /v1/sites/blog/checkins", body, fmt.Sprintf(`{"first":%t}`, first))
		if first {
			firsts[i/devices].Add(1)
		}
	})
	for user := range firsts {
		if count := firsts[user].Load(); count != 1 {
			t.Errorf("u%d was first %d times", user, count)
		}
	}
	bits, err := bitmap.ParsePortable(pair.a.do(asAdmin, "GET /v1/bitmap?key=hc:blog:users", "").body)
	if err != nil {
		t.Fatal(err)
	} else if last, _ := bits.Max(); bits.Count() != users || last != users-1 {
		t.Errorf("%d users have %d bits, up to %d", users, bits.Count(), last)
	}
	listed := map[any]bool{}
	for _, user := range pair.b.expect(asAdmin, blogReport+"active?list=true", "", `{}`)["users"].([]any) {
		listed[user] = true
	}
	if len(listed) != users {
		t.Errorf("the dictionary gives %v", listed)
	}

	pair.b.expect(asAdmin, "DELETE /v1/sites/blog/users?user=u3", "", `{"existed":true}`)
	pair.a.expect(asAdmin, blogReport+"active", "", `{"count":24}`)
	pair.a.expect(asAdmin, blogReport+"calendar?user=u3", "", `{"days":[]}`)
	pair.a.expect(asAdmin, "POST /v1/sites/blog/checkins", `{"user":"u3","date":"2025-01-01"}`, `{"first":true}`)
	pair.b.expect(asAdmin, blogReport+"retention?period=day", "", `{"cohorts":[{"start":"2025-01-01","size":25,"returned":[]}]}`)
	if after := pair.scans(t); after != scans {
		t.Errorf("check-ins, reports or an erasure scanned the engine:\n%s%s", scans, after)
	}
}

func TestTwoServersShareTokensAndTheirRevocation(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, "")
	id, text := pair.a.makeToken(`"app:"`, true)
	idle := pair.b.connect(nil, blogHello(text))
	pair.b.expect(holding(text), "POST /v1/pfadd", `{"key":"app:a","elements":[1]}`, `{"count":1}`)
	pair.b.expectError(holding(text), "GET /v1/key?key=other", "", http.StatusForbidden, wire.CodeForbidden, "other")
	pair.a.expect(asAdmin, "DELETE /v1/tokens/"+id, "", `{"existed":true}`)
	idle.expectFailure(wire.CodeUnauthorized)
	pair.b.expectError(holding(text), "GET /v1/key?key=app:a", "", http.StatusUnauthorized, wire.CodeUnauthorized, "not valid")
}

func TestTwoServersShareLoginsAndSecrets(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, "")
	_, owner := pair.a.signIn(fromDashboard())
	pair.b.expect(owner, "GET /v1/session", "", `{"signed_in":true}`)
	stream := pair.a.openStream(owner)
	pair.b.expect(owner, "DELETE /v1/session", "", `{"signed_in":false}`)
	pair.a.expectError(owner, "GET /v1/sites", "", http.StatusUnauthorized, wire.CodeUnauthorized, "sign in")
	if event := nextEvent(stream); event != "" || stream.Err() != nil {
		t.Error("the stream did not end:", event, stream.Err())
	}

	var secrets [2]string
	pair.race(2, func(s *running, i int) { secrets[i] = s.secretOf("blog") })
	if secrets[0] != secrets[1] {
		t.Fatal("each server made a secret of its own")
	}
	ann := holding(signed(t, secrets[0], jwt.MapClaims{}))
	pair.a.expect(ann, "POST /v1/sites/blog/checkins", "", `{"first":true}`)
	pair.b.expect(ann, "POST /v1/sites/blog/checkins", "", `{"first":false}`)
	pair.a.expect(asAdmin, "POST /v1/sites/blog/secret", `{"grace_seconds":0}`, `{}`)
	pair.b.expectError(ann, "POST /v1/sites/blog/checkins", "", http.StatusUnauthorized, wire.CodeUnauthorized, "secret")
}

func TestTwoServersKeepTheDemoSmallAndGenerateItOnce(t *testing.T) {
	t.Parallel()
	config := server.Config{Store: stores.EmptyCluster(t).URL(), Demo: true}
	a, b, alone := start(t, config), start(t, config), start(t, server.Config{Data: t.TempDir(), AdminToken: token, Demo: true})
	c := a.connect(http.Header{"Origin": {a.url}}, wire.Hello{Version: wire.Version, Site: "demo"})
	c.send(batch(1, 1, set("demo:bits:a", 1<<26), set("demo:bits:a", 1<<26-1)))
	c.expectAck("0:out_of_range")

	day := func(back int) string { return time.Now().UTC().AddDate(0, 0, -back).Format(time.DateOnly) }
	report := "GET /v1/sites/demo-history/stats?from=" + day(360) + "&to=" + day(300)
	for _, s := range []*running{a, alone} {
		testbed.Eventually(t, "generated history", func() bool { return s.countOf("hc:demo-history:pv:"+day(270)) > 0 })
	}
	if got, want := b.do(asAdmin, report, "").body, alone.do(asAdmin, report, "").body; string(got) != string(want) {
		t.Errorf("two servers generated %s, and one %s", got, want)
	}
}

func TestTwoServersCombineKeysAcrossSlots(t *testing.T) {
	t.Parallel()
	pair := startTwoServers(t, "")
	var keys []string
	all := new(hll.Sketch)
	for i := range 30 {
		keys = append(keys, "part:"+strconv.Itoa(i))
		all.AddString(keys[i])
		pair.inTurn(i).expect(asAdmin, "POST /v1/pfadd", fmt.Sprintf(`{"key":%q,"elements":[%[1]q,"part:0"]}`, keys[i]), `{}`)
		// User N is there on the first N+1 days.
		var users []string
		for user := i; user < 30; user++ {
			users = append(users, strconv.Itoa(user))
		}
		pair.inTurn(i).expect(asAdmin, "POST /v1/sites/blog/activity", fmt.Sprintf(`{"days":[{"date":"2025-01-%02d","users":[%s]}]}`, i+1, strings.Join(users, ",")), `{}`)
	}
	pair.expectSpread(t, "part:*")
	pair.expectSpread(t, "hc:blog:active:*")
	union := fmt.Sprintf(`{"count":%d}`, all.Count())
	pair.a.expect(asAdmin, "GET /v1/pfcount?key="+strings.Join(keys, "&key="), "", union)
	pair.b.expect(asAdmin, "POST /v1/pfmerge", `{"key":"all","sources":["`+strings.Join(keys, `","`)+`"]}`, union)
	pair.a.expect(asAdmin, blogReport+"active?every=true&list=true", "", `{"users":["29"]}`)
	pair.b.expect(asAdmin, "POST /v1/sites/blog/query",
		`{"where":{"and":[{"or":[{"from":"2025-01-10","to":"2025-01-11"},{"from":"2025-01-30"}]},{"not":{"from":"2025-01-13"}}]},"list":true}`, `{"users":["9","10","11"]}`)
}
