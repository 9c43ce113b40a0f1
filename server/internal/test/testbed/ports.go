package testbed

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// freePort reserves a port until the test ends, also while its program is killed. It is below those
// that the system hands out, and a UDP socket of the same number keeps the other tests off it.
func freePort(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := strconv.Itoa(20_000 + rand.IntN(10_000))
		reservation, err := net.ListenPacket("udp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = reservation.Close() })
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}
