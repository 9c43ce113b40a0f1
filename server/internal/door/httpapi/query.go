package httpapi

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
)

const (
	warningHeader = "Headcount-Warning"
	maxWarnings   = 10
	queryKey      = "query"
)

// query is a request's parameters, and the warnings for its answer. It notes what the route reads, so
// that an answer can say what it has ignored.
type query struct {
	values url.Values
	// read has the names that were read, and whether all their values were.
	read  map[string]bool
	noted []string
}

// queryOf parses a request's query once. The warnings also go in a header, since not every answer is JSON.
func queryOf(c echo.Context) (*query, error) {
	if parsed, ok := c.Get(queryKey).(*query); ok {
		return parsed, nil
	}
	values, err := url.ParseQuery(c.Request().URL.RawQuery)
	if err != nil {
		return nil, malformed("the query string cannot be parsed: %v", err)
	}
	q, response := &query{values: values, read: map[string]bool{}}, c.Response()
	c.Set(queryKey, q)
	response.Before(func() {
		if response.Status != http.StatusOK {
			return
		}
		for _, warning := range q.warnings() {
			response.Header().Add(warningHeader, strconv.QuoteToASCII(warning))
		}
	})
	return q, nil
}

// first returns the value of a parameter that takes only one.
func (q *query) first(name string) string {
	q.allow(name)
	return q.values.Get(name)
}

// all returns the values of a parameter that may repeat.
func (q *query) all(name string) []string {
	q.read[name] = true
	return q.values[name]
}

// allow says that the route takes a parameter, though it may not read it.
func (q *query) allow(name string) {
	if _, read := q.read[name]; !read {
		q.read[name] = false
	}
}

func (q *query) warn(format string, arguments ...any) {
	q.noted = append(q.noted, fmt.Sprintf(format, arguments...))
}

func (q *query) warnings() []string {
	warnings := slices.Clone(q.noted)
	for _, name := range slices.Sorted(maps.Keys(q.values)) {
		if whole, read := q.read[name]; !read {
			warnings = append(warnings, fmt.Sprintf("the parameter %.40q was ignored: this request does not use it", name))
		} else if values := q.values[name]; !whole && len(values) > 1 {
			warnings = append(warnings, fmt.Sprintf("the parameter %q takes one value, so only the first, %.40q, was used", name, values[0]))
		}
	}
	if len(warnings) > maxWarnings {
		warnings = append(warnings[:maxWarnings-1], fmt.Sprintf("there are %d more warnings", len(warnings)-maxWarnings+1))
	}
	return warnings
}

// warnOfWildcards is for prefixes of keys, in which a * is a character like any other.
func (q *query) warnOfWildcards(prefixes ...string) {
	for _, prefix := range prefixes {
		if strings.Contains(prefix, "*") {
			q.warn("the * in the prefix %.80q is no wildcard: it matches only keys that have a * there", prefix)
		}
	}
}
