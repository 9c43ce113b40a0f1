// Package faults puts real servers through crashes, bad disks and floods. Each trial has a short
// size, and a long one for HEADCOUNT_SOAK=1. docs/internals/reliability.md describes them.
package faults

import (
	"os"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func sized[T any](short, long T) T {
	if os.Getenv("HEADCOUNT_SOAK") == "1" {
		return long
	}
	return short
}
