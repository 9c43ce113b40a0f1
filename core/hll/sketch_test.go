package hll

import (
	"strconv"
	"testing"
)

func TestRedisVectors(t *testing.T) {
	for element, want := range map[string]uint64{"": 0xd8dfea6585bc9732, "a": 0x53d2470a9b43b1a7} {
		if got := murmur64A([]byte(element)); got != want {
			t.Errorf("hash of %q = %x, want %x", element, got, want)
		}
	}
	if got := RegisterOf([]byte("a")); got != (Register{12711, 2}) {
		t.Errorf("register of a = %v", got)
	}
	for n, want := range map[int]uint64{0: 0, 1: 1, 1e3: 1001, 1e4: 9987, 1e5: 99565, 1e6: 1009972} {
		var s Sketch
		for i := range n {
			s.AddString(strconv.Itoa(i))
		}
		viaDelta, err := ParseDelta(s.AppendDelta(nil))
		if err != nil {
			t.Fatal(err)
		}
		viaRedis, err := ParseRedis(viaDelta.AppendRedis(nil))
		if err != nil {
			t.Fatal(err)
		}
		if s.Count() != want || viaRedis.Count() != want {
			t.Errorf("%d elements count as %d, and as %d once encoded; want %d", n, s.Count(), viaRedis.Count(), want)
		}
	}
}
