package testbed

import (
	"os/exec"
	"strings"
	"testing"
)

// StartRedis starts a Redis that keeps nothing on disk, and returns its address.
func StartRedis(t testing.TB) string {
	t.Helper()
	return StartRedisAt(t, redisProgram(t))
}

// StartRedisAt is StartRedis for the program at path.
func StartRedisAt(t testing.TB, path string) string {
	t.Helper()
	port := freePort(t)
	command := exec.Command(path, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	start(t, command, func(output string) bool { return strings.Contains(output, "Ready to accept connections") })
	return "127.0.0.1:" + port
}

func redisProgram(t testing.TB) string {
	t.Helper()
	return Program(t, "HEADCOUNT_TEST_REDIS", "redis-server", "install it with `apt-get install redis-server` or `brew install redis`")
}
