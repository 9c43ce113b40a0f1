package users

import (
	"strconv"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

func TestMarksAreBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	mark := func(users ...string) error { return f.Mark(t.Context(), f.site, users, time.Hour) }
	users := make([]string, maxMarks-1)
	for i := range users {
		users[i] = strconv.Itoa(i)
	}
	if err := mark(users...); err != nil {
		t.Fatal(err)
	}
	if err := mark("100000", "100001"); err == nil || fault.Of(err).Code != wire.CodeBusy || f.Has(f.site, "100000") {
		t.Fatal("past the limit:", err)
	}
	if err := mark("100000", "0100000", "7"); err != nil || f.Count("blog") != maxMarks {
		t.Fatal("a renewal or a repeated id took room:", err)
	}
	f.DisconnectAll("blog")
	if err := mark("100001"); err != nil || f.Count("blog") != 1 {
		t.Fatal("ended marks kept their room:", err)
	}
}
