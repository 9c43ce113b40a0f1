package e2e

import (
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
