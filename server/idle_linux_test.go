package server_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server"
)

const serveVariable = "HEADCOUNT_TEST_SERVE"

// BenchmarkIdleSockets reports the RSS that an idle socket adds to a server in its own process.
func BenchmarkIdleSockets(b *testing.B) {
	if os.Getenv(serveVariable) != "" {
		fmt.Println("\n" + start(b, server.Config{}).url)
		if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
			b.Fatal(err)
		}
		return
	}
	const sockets = 10_000
	for range b.N {
		s, pid := startProcess(b)
		s.connect(nil, adminHi)
		before := residentBytes(b, pid)
		for range sockets {
			c := s.connect(nil, adminHi)
			c.send(query(1, "key"))
			c.expect(wire.Count{Request: 1})
		}
		b.ReportMetric((residentBytes(b, pid)-before)/sockets, "B-RSS/socket")
	}
}

func startProcess(b *testing.B) (*running, int) {
	child := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkIdleSockets$", "-test.benchtime=1x")
	child.Env = append(os.Environ(), serveVariable+"=1")
	input, err := child.StdinPipe()
	if err != nil {
		b.Fatal(err)
	}
	output, err := child.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	if err := child.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		_ = input.Close()
		if err := child.Wait(); err != nil {
			b.Error(err)
		}
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http://") {
			return &running{t: b, url: lines.Text()}, child.Process.Pid
		}
	}
	b.Fatal("the server did not start")
	return nil, 0
}

func residentBytes(b *testing.B, pid int) float64 {
	statm, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
	if err != nil {
		b.Fatal(err)
	}
	var size, resident int
	if _, err := fmt.Sscan(string(statm), &size, &resident); err != nil {
		b.Fatal(err)
	}
	return float64(resident * os.Getpagesize())
}
