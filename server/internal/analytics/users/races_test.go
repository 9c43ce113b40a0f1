package users

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/calendar"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const someDay = "2025-03-01"

func TestOneOfRacingDevicesIsFirstAndStaysSo(t *testing.T) {
	t.Parallel()
	withEachKindOfID(t, func(a app) {
		servers := []app{a, {New(a.elsewhere), a.t, a.site, a.store}}
		var firsts [40][6][2]bool
		var racing sync.WaitGroup
		for user := range firsts {
			for device := range firsts[user] {
				for try, server := range servers {
					racing.Go(func() {
						firsts[user][device][try] = server.checkIn(CheckIn{User: strconv.Itoa(user), Event: "visit", RequestID: strconv.Itoa(device)}, someDay)
					})
				}
			}
		}
		racing.Wait()
		for user, devices := range firsts {
			winners := 0
			for _, tries := range devices {
				a.expect("a retry", tries[1], tries[0])
				if tries[0] {
					winners++
				}
			}
			a.expect(user, winners, 1)
		}
		a.expect("users", len(a.listed(must(a.Everyone(t.Context(), a.site)))), len(firsts))
	})
}

func TestRacingNewcomersFillTheLastBitsExactly(t *testing.T) {
	t.Parallel()
	const room, newcomers = 60, 100
	a := newApp(t, "string")
	must(a.store.Swap(t.Context(), sites.UserCounters(a.store).Insert("app", noOffset-room)))
	servers := []*Activity{a.Activity, a.Activity, New(a.elsewhere)}
	var offsets [newcomers][3][]uint32
	var racing sync.WaitGroup
	for user := range offsets {
		for i, server := range servers {
			racing.Go(func() {
				var err error
				if offsets[user][i], err = server.Assign(t.Context(), a.site, strconv.Itoa(user)); err != nil && fault.Of(err).Code != wire.CodeOverQuota {
					t.Error(err)
				}
			})
		}
	}
	racing.Wait()
	admitted := 0
	for user, got := range offsets {
		a.expect(user, got, [3][]uint32{got[0], got[0], got[0]})
		if got[0] != nil {
			admitted++
			a.expect("the owner", must(a.Users(t.Context(), a.site, got[0])), []string{strconv.Itoa(user)})
		}
	}
	a.expect("admitted", admitted, room)
}

func TestARetryAfterMidnightWinsNoSecondDay(t *testing.T) {
	t.Parallel()
	a, request := newApp(t, "string"), CheckIn{User: "u", Event: "visit", RequestID: "r"}
	a.checkIn(request, someDay)
	first, day, err := a.CheckIn(t.Context(), a.site, request, "2025-03-02")
	a.expect("the retry", []any{first, day, err}, []any{true, someDay, nil})
	a.expect("the next day", must(a.Did(t.Context(), a.site, "u", "visit", "2025-03-02")), false)
}

func TestACheckInThatLandsAfterAnErasureCountsForNobody(t *testing.T) {
	t.Parallel()
	a, ctx := newApp(t, "string"), t.Context()
	a.checkIn(CheckIn{User: "stays", Event: "visit"}, someDay)
	late := must(a.Changes(ctx, a.site, Act{Event: "visit", Day: someDay, Users: []string{"leaves"}}))
	a.expect("erased", must(a.Erase(ctx, a.site, "leaves")), true)
	a.expect("erased again", must(a.Erase(ctx, a.site, "leaves")), false)
	must(a.apply(ctx, store.Batch{Changes: late}))

	a.expect("active", a.listed(must(a.Active(ctx, a.site, Term{Event: "visit"}, "")).Users), set{"stays": true})
	a.expect("everyone", a.listed(must(a.Everyone(ctx, a.site))), set{"stays": true})
	a.expect("cohorts", must(a.Retention(ctx, a.site, RetentionQuery{Event: "visit", Period: "day"}, time.Now())), []Cohort{{someDay, 1, []uint64{}}})

	due := must(a.finishErasing(ctx, a.site, nil))
	a.expect("still erasing", must(a.finishErasing(ctx, a.site, due)).Count(), uint64(0))
	a.expect("bits", must(a.store.Bits(ctx, 1, sites.ActiveKey("app", "visit", someDay), sites.UsersKey("app"))), []bool{false, false})
	a.expect("records", must(a.store.Lookup(ctx, "user/app/leaves", "offset/app/"+offsetID(1))), [][]byte{nil, nil})
}

func TestAnErasureThatWasCutShortCanBeRepeated(t *testing.T) {
	t.Parallel()
	withEachKindOfID(t, func(a app) {
		ctx := t.Context()
		a.checkIn(CheckIn{User: "7", Event: "visit"}, someDay)
		offset := must(a.Assign(ctx, a.site, "7"))[0]
		succeed(a.clear(ctx, offset, sites.UsersKey("app")))
		a.expect("erased", must(a.Erase(ctx, a.site, "7")), true)
		a.expect("bits", must(a.store.Bits(ctx, offset, sites.ActiveKey("app", "visit", someDay))), []bool{false})
	})
}

func TestAServerWithAnOldKindOfIDStoresNoUsers(t *testing.T) {
	t.Parallel()
	withEachKindOfID(t, func(a app) {
		other := map[string]string{"string": "integer", "integer": "string"}[a.site.UserIDs]
		current := app{New(a.elsewhere), a.t, must(sites.NewRegistry(a.store, false).Put(t.Context(), "app", sites.Patch{UserIDs: &other})), a.store}
		current.checkIn(CheckIn{User: "7", Event: "visit"}, someDay)
		_, _, err := a.CheckIn(t.Context(), a.site, CheckIn{User: "8", Event: "visit"}, someDay)
		a.expect("told to try again", err != nil && fault.Of(err).Transient(), true)
		a.expect("users", current.listed(must(current.Everyone(t.Context(), current.site))), set{"7": true})
	})
}

func TestGeneratedHistoryIsToppedUp(t *testing.T) {
	t.Parallel()
	a, ctx, now := newApp(t, "string"), t.Context(), time.Now()
	succeed(a.generate(ctx, a.site, now.AddDate(0, 0, -3)))
	succeed(a.generate(ctx, a.site, now))
	active := must(a.Active(ctx, a.site, Term{Event: DefaultEvent, Dates: calendar.Dates{To: a.site.DayOf(now)}}, "day"))
	active.Users.Close()
	for _, bucket := range active.Series {
		a.expect(bucket, bucket.Count >= generatedPerDay/2, true)
	}
	a.expect("events", len(must(a.Events(ctx, a.site))), len(generatedEvents))
}

func TestALosingRetryAfterMidnightNamesItsOwnDay(t *testing.T) {
	t.Parallel()
	a := newApp(t, "string")
	late := CheckIn{User: "ann", Event: DefaultEvent, RequestID: "r"}
	a.checkIn(CheckIn{User: "ann", Event: DefaultEvent}, "2025-01-01")
	a.checkIn(late, "2025-01-01")
	first, day, err := a.CheckIn(t.Context(), a.site, late, "2025-01-02")
	a.expect("the retry", []any{first, day, err}, []any{false, "2025-01-01", nil})
}

func TestAStrayDateThatWasUndoneStretchesNothing(t *testing.T) {
	t.Parallel()
	a := newApp(t, "string")
	for _, day := range []string{"1970-01-01", "2025-01-01", "2025-06-01"} {
		a.checkIn(CheckIn{User: "ann", Event: DefaultEvent}, day)
	}
	must(a.Undo(t.Context(), a.site, "ann", DefaultEvent, "1970-01-01"))
	must(a.Undo(t.Context(), a.site, "ann", DefaultEvent, "2025-06-01"))
	cohorts := must(a.Retention(t.Context(), a.site, RetentionQuery{Event: DefaultEvent, Period: "day"}, time.Now()))
	a.expect("the cohorts", cohorts, []Cohort{{"2025-01-01", 1, []uint64{}}})
}
