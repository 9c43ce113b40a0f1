package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/test/testbed"
)

// lists ask this build what it offers. Each may gain lines, and must keep the released ones.
var lists = map[string]func(t *testing.T, released []string) []string{
	"go-api":     listGoAPI,
	"routes":     listRoutes,
	"commands":   func(t *testing.T, _ []string) []string { return listCommands(t) },
	"redis-port": listRedisPort,
	"metrics":    listMetrics,
}

func TestFormat1Lists(t *testing.T) {
	t.Parallel()
	for name, list := range lists {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			released := strings.Split(strings.TrimSpace(string(readFormat1(t, "lists/"+name+".txt"))), "\n")
			offered := list(t, released)
			for _, line := range released {
				if !slices.Contains(offered, line) {
					t.Errorf("released, and now gone or changed: %s", line)
				}
			}
		})
	}
}

func (f fixtureFolder) recordLists(t *testing.T) {
	for name, list := range lists {
		f.save(t, name+".txt", []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(list(t, nil)))), "\n")+"\n"))
	}
}

// listRoutes has the routes that answer, with the parameters and fields that the OpenAPI file gives them.
func listRoutes(t *testing.T, released []string) (lines []string) {
	s := testbed.StartServer(t, "--demo")
	_, file := askAs(t, s.URL, "", "GET /v1/openapi.yaml")
	document, err := openapi3.NewLoader().LoadFromData(file)
	check(t, err)
	routes := slices.DeleteFunc(slices.Clone(released), func(line string) bool { return strings.Count(line, " ") > 1 })
	for path, item := range document.Paths.Map() {
		path = regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "*")
		routes = append(routes, "HEAD "+path)
		for method, operation := range item.Operations() {
			routes = append(routes, method+" "+path)
			lines = append(lines, describeOperation(method+" "+path, item, operation)...)
		}
	}
	_, dashboard := askAs(t, s.URL, "", "GET /dashboard")
	filled := strings.NewReplacer("assets/*", string(regexp.MustCompile(`assets/[\w.-]+`).Find(dashboard)), "*", "demo")
	for _, route := range slices.Compact(slices.Sorted(slices.Values(routes))) {
		// With no token, a route refuses the caller before it looks for anything that could be missing.
		if status, _ := askAs(t, s.URL, "", filled.Replace(route)); status != http.StatusNotFound && status != http.StatusMethodNotAllowed {
			lines = append(lines, route)
		}
	}
	return lines
}

func describeOperation(route string, item *openapi3.PathItem, operation *openapi3.Operation) (lines []string) {
	for _, parameter := range slices.Concat(item.Parameters, operation.Parameters) {
		if p := parameter.Value; p.In != openapi3.ParameterInPath {
			lines = append(lines, route+" "+p.In+" "+p.Name)
		}
	}
	contents := map[string]openapi3.Content{}
	if body := operation.RequestBody; body != nil {
		contents["body"] = body.Value.Content
	}
	if answer := operation.Responses.Status(http.StatusOK); answer != nil {
		contents["answer"] = answer.Value.Content
	}
	for part, content := range contents {
		if media := content["application/json"]; media != nil {
			for _, field := range fieldsOf(media.Schema) {
				lines = append(lines, route+" "+part+" "+field)
			}
		}
	}
	return lines
}

// fieldsOf gives paths such as "pages.views". It stops where a schema contains itself.
func fieldsOf(reference *openapi3.SchemaRef, enclosing ...*openapi3.Schema) (fields []string) {
	if reference == nil || slices.Contains(enclosing, reference.Value) {
		return nil
	}
	schema := reference.Value
	enclosing = append(enclosing, schema)
	for _, part := range slices.Concat(schema.AllOf, schema.OneOf, schema.AnyOf, openapi3.SchemaRefs{schema.Items}) {
		fields = append(fields, fieldsOf(part, enclosing...)...)
	}
	for name, property := range schema.Properties {
		fields = append(fields, name)
		for _, inner := range fieldsOf(property, enclosing...) {
			fields = append(fields, name+"."+inner)
		}
	}
	return fields
}

var (
	flagInHelp     = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)(=?).*(?:\n {7,}.*)*`)
	commandInHelp  = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)*)(?:  |$)`)
	variableInHelp = regexp.MustCompile(`\$HEADCOUNT_\w+`)
)

// listCommands reads the help of a command and of those under it. A flag that takes a value ends in "=".
func listCommands(t *testing.T, words ...string) []string {
	help, _ := succeed(t, testbed.Command(t, append(words, "--help")...), "")
	command := strings.Join(append([]string{"headcount"}, words...), " ")
	lines := []string{command}
	for _, found := range flagInHelp.FindAllStringSubmatch(help, -1) {
		flag := command + " " + found[2] + found[3]
		lines = append(lines, flag)
		for _, alias := range append(variableInHelp.FindAllString(found[0], -1), strings.Fields(found[1])...) {
			lines = append(lines, flag+" "+alias)
		}
	}
	if len(words) == 0 {
		for _, found := range commandInHelp.FindAllStringSubmatch(help, -1) {
			lines = append(lines, listCommands(t, strings.Fields(found[1])...)...)
		}
	}
	return lines
}

func listRedisPort(t *testing.T, _ []string) (lines []string) {
	const subcommands = 9
	c := dialRESP(t, testbed.StartServer(t).RESP)
	for _, command := range c.do("COMMAND").items {
		lines = append(lines, command.items[0].text)
		for _, subcommand := range command.items[subcommands].items {
			lines = append(lines, subcommand.items[0].text)
		}
	}
	for line := range strings.Lines(c.do("INFO").text) {
		if field, _, found := strings.Cut(line, ":"); found {
			lines = append(lines, "info field "+field)
		}
	}
	return lines
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE (headcount_\w+ \w+)`)
	metricLabel = regexp.MustCompile(`(?m)^(headcount_\w+)\{(.*)\}`)
)

func listMetrics(t *testing.T, _ []string) (lines []string) {
	for store, s := range map[string]*testbed.Server{"local": testbed.StartServer(t), "redis": serveRedis(t, testbed.StartSingle(t))} {
		// Some series appear with the first batch or refusal.
		sendByPost(t, s.URL, messageOf(wire.Hello{Version: wire.Version, Token: s.AdminToken}, batchOf('a', 1, raising("a", 1), incrementing("a", 1))), 0)
		_, page := askAs(t, s.URL, "", "GET /metrics")
		for _, found := range metricType.FindAllStringSubmatch(string(page), -1) {
			lines = append(lines, store+" "+found[1])
		}
		for _, found := range metricLabel.FindAllStringSubmatch(string(page), -1) {
			for label := range strings.SplitSeq(found[2], ",") {
				if name, _, _ := strings.Cut(label, "="); name == "version" || name == "le" {
					label = name
				}
				lines = append(lines, store+" "+found[1]+"{"+label+"}")
			}
		}
	}
	return lines
}
