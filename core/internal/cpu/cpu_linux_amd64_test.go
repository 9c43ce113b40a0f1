//go:build !noasm

package cpu

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAgreesWithTheKernel(t *testing.T) {
	t.Parallel()
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		t.Skip(err)
	}
	flags := strings.Fields(string(info))
	if want := slices.Contains(flags, "avx2") && slices.Contains(flags, "popcnt"); HasAVX2 != want {
		t.Fatalf("HasAVX2 = %v, /proc/cpuinfo says %v", HasAVX2, want)
	}
}
