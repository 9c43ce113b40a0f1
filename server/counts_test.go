package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
)

func TestTheCountsOfSeveralPages(t *testing.T) {
	t.Parallel()
	const route = "POST /v1/sites/blog/counts"
	s := startCounting(t, `{"public_counts":true}`)
	s.openTab(1, "x", "/a")
	s.awaitFigures(map[string]int64{"page-online:/a": 1})
	s.expect(asAdmin, "PUT /v1/sites/blog/starting", `{"path":"/b","visitors":5,"views":9}`, `{}`)
	s.expect(nil, route, `{"paths":["/b/","/none","https://blog.example/a?utm=1"]}`, `{"pages":[
		{"page-visitors":5,"page-views":9,"page-online":0},
		{"page-visitors":0,"page-views":0,"page-online":0},
		{"page-visitors":1,"page-views":1,"page-online":1}]}`)
	s.expect(nil, route, `{"paths":[]}`, `{"pages":[]}`)
	s.expectError(nil, route, `{}`, http.StatusBadRequest, wire.CodeMalformed, "paths is required")
	s.expectError(nil, route, `{"paths":["/a",""]}`, http.StatusBadRequest, wire.CodeMalformed, "paths[1]")
	s.expectError(nil, route, `{"paths":["/"`+strings.Repeat(`,"/"`, 200)+`]}`, http.StatusRequestEntityTooLarge, wire.CodeTooLarge, "200")
	s.expect(asAdmin, "PUT /v1/sites/blog", `{"public_counts":false}`, `{}`)
	s.expectError(nil, route, `{"paths":["/a"]}`, http.StatusUnauthorized, wire.CodeUnauthorized, "public_counts")
}
