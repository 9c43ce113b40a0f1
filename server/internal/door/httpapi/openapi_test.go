package httpapi

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/labstack/echo/v4"
)

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	t.Parallel()
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		t.Fatal(err)
	}
	if err := document.Validate(t.Context()); err != nil {
		t.Fatal(err)
	}
	described := map[string]bool{}
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			described[method+" "+path] = true
		}
	}
	parameter := regexp.MustCompile(`:(\w+)`)
	for _, route := range (&API{Demo: true}).Handler().(*echo.Echo).Routes() {
		name := route.Method + " " + strings.Replace(parameter.ReplaceAllString(route.Path, "{$1}"), "*", "{file}", 1)
		if !described[name] && route.Method != http.MethodHead {
			t.Errorf("openapi.yaml lacks %s", name)
		}
		delete(described, name)
	}
	for name := range described {
		t.Errorf("openapi.yaml has %s, which is no route", name)
	}
}
