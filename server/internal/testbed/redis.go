package testbed

import (
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// StartRedis starts a Redis that keeps nothing on disk, and returns its address.
func StartRedis(t testing.TB) string {
	t.Helper()
	return StartRedisAt(t, Program(t, "HEADCOUNT_TEST_REDIS", "redis-server", "install it with `apt-get install redis-server` or `brew install redis`"))
}

// StartRedisAt is StartRedis for the program at path.
func StartRedisAt(t testing.TB, path string) string {
	t.Helper()
	// Redis takes port 0 to mean no TCP, so a free one is found for it.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().(*net.TCPAddr)
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(path, "--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--save", "", "--dir", t.TempDir())
	start(t, command, func(output string) bool { return strings.Contains(output, "Ready to accept connections") })
	return address.String()
}
