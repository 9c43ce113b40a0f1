package users

import (
	"strconv"
	"testing"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

func TestMadeUpEventsLeaveRoomForThePlainCheckIn(t *testing.T) {
	t.Parallel()
	a := newApp(t, "integer")
	for i := range maxEventsOfUsers {
		a.checkIn(CheckIn{User: "1", Event: strconv.Itoa(i), ByUser: true}, someDay)
	}
	_, _, err := a.CheckIn(t.Context(), a.site, CheckIn{User: "1", Event: "another", ByUser: true}, someDay)
	a.expect("another name", fault.Of(err).Code, wire.CodeOverQuota)
	a.expect("a plain check-in", a.checkIn(CheckIn{User: "2", Event: DefaultEvent, ByUser: true}, someDay), true)
}
