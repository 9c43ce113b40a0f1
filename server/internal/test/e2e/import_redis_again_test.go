package e2e

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestImportRedisAgainReplacesWhatOnlyRedisChanged(t *testing.T) {
	t.Parallel()
	m := startMigration(t)
	noise := make([]byte, 3<<20)
	random := rand.NewChaCha8([32]byte{4})
	for _, commands := range [][][]any{
		{{"set", "price", "1.5"}, {"setbit", "bits", 5, 1}, {"setbit", "bits", 9, 1}, {"setbit", "digit", 2, 1}, {"setbit", "digit", 3, 1}},
		{{"set", "price", "2.5"}, {"setbit", "bits", 9, 0}, {"setbit", "digit", 0, 1}},
		{{"set", "price", "x"}, {"setbit", "bits", 5, 0}, {"setbit", "digit", 0, 0}},
		{{"set", "price", 7}},
	} {
		_, _ = random.Read(noise)
		m.do(m.from, append(commands, []any{"set", "long", noise})...)
		noise = noise[:max(len(noise)-1, 3<<20-1)]
		if report := m.run("Copied 4 keys"); strings.Contains(report, "Merged") {
			t.Errorf("after %v:\n%s", commands, report)
		}
		m.expectSame([]any{"get", "price"}, []any{"get", "bits"}, []any{"get", "digit"}, []any{"get", "long"})
	}
}

func TestImportRedisAgainMergesWhatHeadcountChanged(t *testing.T) {
	t.Parallel()
	m := startMigration(t)
	m.do(m.from, []any{"setbit", "moved", 1, 1}, []any{"set", "long", strings.Repeat("U", 3<<20)}, []any{"set", "digit", 0})
	m.run("Copied 3 keys")
	m.do(m.to, []any{"setbit", "moved", 1, 0}, []any{"setbit", "moved", 2, 1}, []any{"setbit", "long", 20 << 20, 1}, []any{"incr", "digit"})
	m.do(m.from, []any{"setbit", "digit", 0, 1})
	for range 2 {
		m.run("Merged 2 keys, also written in Headcount", `Skipped 1 key, already in Headcount with another type: "digit"`)
		for key, want := range map[string]int{"moved": 2, "long": 12<<20 + 1, "digit": 1} {
			expectCount(t, m.server, want, key)
		}
	}
}

func TestImportRedisTakesARestartedCounterForALoweredOne(t *testing.T) {
	t.Parallel()
	m := startMigration(t)
	m.do(m.from, []any{"set", "c", 100})
	m.run("Copied 1 key")
	m.do(m.to, []any{"del", "c"}, []any{"incr", "c"})
	m.run(`Merged 1 key, also written in Headcount: "c"`)
	expectCount(t, m.server, 1, "c")
}
