package wasmbuild

import (
	"errors"
	"fmt"
	"strings"
)

// unsupported lists what the small runtime lacks, each with the symbols of Go's runtime that it links.
// The earlier ones also link some of the later ones, so the first that is found is the cause.
var unsupported = []struct{ what, symbols string }{
	{"finalizers", "SetFinalizer createfing"},
	{"iter.Pull", "newcoro"},
	{"goroutines", "newproc"},
	{"channels", "makechan chansend1 chanrecv1 chanrecv2 selectnbsend selectnbrecv closechan selectgo block"},
	{"recover", "gorecover"},
	{"defer", "deferproc deferprocStack deferprocat deferrangefunc deferreturn"},
	{"assertions to an interface type, as in errors.Is", "getitab"},
	{"Go's scheduler", "schedule gopark mcall gogo systemstack"},
	{"Go's allocator and collector", "mheap_ gcController gcStart"},
	// These read the tables that shrink removes.
	{"tracebacks", "findfunc"},
}

// parseDependencies splits the linker's output under -dumpdep. It gives each linked symbol the first that reached it.
func parseDependencies(printed string) (reachedFrom map[string]string, rest string) {
	reachedFrom = map[string]string{}
	bare := func(symbol string) string {
		name, _, _ := strings.Cut(strings.TrimSpace(symbol), " <")
		return name
	}
	for line := range strings.Lines(printed) {
		if from, to, ok := strings.Cut(line, " -> "); !ok {
			rest += line
		} else if reachedFrom[bare(to)] == "" {
			reachedFrom[bare(to)] = bare(from)
		}
	}
	return reachedFrom, rest
}

func checkLinked(reachedFrom map[string]string) error {
	if reachedFrom["runtime.miniStart"] == "" {
		return errors.New("the linker does not list the small runtime's start among what it linked")
	}
	for _, feature := range unsupported {
		for name := range strings.FieldsSeq(feature.symbols) {
			if symbol := "runtime." + name; reachedFrom[symbol] != "" {
				return fmt.Errorf("the small runtime has no %s, but the module links %s", feature.what, pathTo(symbol, reachedFrom))
			}
		}
	}
	return nil
}

func pathTo(symbol string, reachedFrom map[string]string) string {
	// This only guards against a cycle: the path must reach the program's own code.
	const longest = 100
	path := symbol
	for range longest {
		if symbol = reachedFrom[symbol]; symbol == "" || symbol == "_" {
			break
		}
		path += "\n\tfrom " + symbol
	}
	return path
}
