package faults

import (
	"net/http"
	"testing"
	"time"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestAClosedClientsMarkGoesWithinAnHour(t *testing.T) {
	t.Parallel()
	engine := testbed.StartSingle(t)
	d, redis := doorsOf(t, testbed.StartServerOn(t, engine.URL())), engine.Primaries[0].Client
	writer := d.Dial()
	_ = writer.Increment("n", 1) // Flush shows a failure
	if err := writer.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	marks := redis.Keys(t.Context(), "*hc:mark").Val()
	if len(marks) != 1 || redis.TTL(t.Context(), marks[0]).Val() < 7*24*time.Hour {
		t.Fatalf("an open client's marks are %q", marks)
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "a short TTL", func() bool { return redis.TTL(t.Context(), marks[0]).Val() <= time.Hour })

	engine.Primaries[0].Kill()
	d.expect("GET /healthz", "", http.StatusOK, "ok")
}
