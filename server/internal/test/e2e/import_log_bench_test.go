package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

var benchmarkLogLines = flag.Int("log-lines", 1_000_000, "lines in the log of BenchmarkVersusGoAccess")

// writeBusyLog generates 33,000 requests a day, for 10,000 pages of Zipf popularity, with one
// address for every ten lines and 200 user agents. A third have one of 500 referrers.
func writeBusyLog(b *testing.B, lines int) string {
	random := rand.New(rand.NewPCG(1, 0))
	pages, referrers := rand.NewZipf(random, 1.1, 1, 9_999), rand.NewZipf(random, 1.5, 1, 499)
	file, err := os.Create(filepath.Join(b.TempDir(), "access.log"))
	check(b, err)
	log := bufio.NewWriter(file)
	for i := range lines {
		visitor, referrer := random.IntN(lines/10+1), "-"
		if i%3 == 0 {
			referrer = fmt.Sprintf("https://site%d.example/", referrers.Uint64())
		}
		_, err := log.WriteString(logLine(fmt.Sprintf("10.%d.%d.%d", visitor>>16, visitor>>8&255, visitor&255),
			logStart.Add(time.Duration(i)*2592*time.Millisecond), fmt.Sprint("GET /posts/", pages.Uint64()), http.StatusOK,
			referrer, fmt.Sprintf("%s.%d", firefoxAgent, visitor%200)))
		check(b, err)
	}
	check(b, log.Flush())
	check(b, file.Close())
	return file.Name()
}

// BenchmarkVersusGoAccess times both programs from start to exit, on one generated log of which
// every line counts. Headcount's server starts empty, and syncs each chunk to disk.
func BenchmarkVersusGoAccess(b *testing.B) {
	goaccess := testbed.Program(b, "HEADCOUNT_TEST_GOACCESS", "goaccess", "install it with `apt-get install goaccess` or `brew install goaccess`")
	log := writeBusyLog(b, *benchmarkLogLines)
	timed := func(command *exec.Cmd, want string) float64 {
		start := time.Now()
		if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			b.Fatalf("%v: %v\n%.1000s", command.Args, err, output)
		}
		return time.Since(start).Seconds()
	}
	var lines, ours, theirs float64
	for b.Loop() {
		server := testbed.StartServer(b)
		ours += timed(server.Command("import", "log", "--site", "blog", log), "Counted "+humanize.Comma(int64(*benchmarkLogLines))+" of")
		server.Kill()
		theirs += timed(exec.CommandContext(b.Context(), goaccess, log, "--log-format=COMBINED", "--no-global-config", "--no-progress", "-o", "json"),
			fmt.Sprintf(`"valid_requests": %d,`, *benchmarkLogLines))
		lines += float64(*benchmarkLogLines)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(lines/ours, "lines/s")
	b.ReportMetric(lines/theirs, "goaccess-lines/s")
	b.ReportMetric(theirs/ours, "times-as-fast")
}
