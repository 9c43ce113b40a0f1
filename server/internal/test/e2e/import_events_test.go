package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/headcount/headcount/server/internal/test/testbed"
)

func TestImportEvents(t *testing.T) {
	t.Parallel()
	server := testbed.StartServer(t)
	arguments := func(site string, more ...string) []string {
		return append([]string{"import", "events", "--site", site, "--event", "buy"}, more...)
	}
	adminCall(t, server, http.MethodPut, "/v1/sites/shop", server.AdminToken, `{"timezone": "Asia/Tokyo", "user_ids": "integer"}`)
	table := "Orders\r\nCustomer ID;Date\r\n1;2.1.2024\r\n2;2024-01-01T15:00:00Z\r\n4294967296;2.1.2024\r\n3;13.1.2024\r\n1;2.1.2024\r\n"
	want := `Users are from "Customer ID" and dates from "Date", read as dmy.
Imported 4 of 5 rows as "buy" in "shop", from 2024-01-02 to 2024-01-13.
Already recorded for that user and day: %d.
Skipped 1 row with an id that is not a whole number from 0 to 4294967295, as this site needs: line 5
`
	for _, known := range []int{1, 4} {
		if got, _ := succeed(t, server.Command(arguments("shop")...), table); got != fmt.Sprintf(want, known) {
			t.Errorf("printed:\n%s", got)
		}
		expectCount(t, server, 2, "hc:shop:active:buy:2024-01-02")
	}

	var long strings.Builder
	long.WriteString("user,date\n")
	for i := range 12_000 {
		fmt.Fprintf(&long, "%d,2024-01-01\n0%[1]d,%d\n", i, 40_000+i%150)
	}
	good := writeFile(t, "good.csv", long.String())
	expectFailure(t, server.Command(arguments("fresh", good, writeFile(t, "vague.csv", "user,date\na,1/2/2024\n"))...), "--date-order")
	expectCount(t, server, 0, "hc:fresh:users")
	if got, _ := succeed(t, server.Command(arguments("fresh", good)...), ""); !strings.HasPrefix(got, `Created the site "fresh"`) {
		t.Errorf("printed:\n%s", got)
	}
	expectCount(t, server, 12_000, "hc:fresh:active:buy:2024-01-01")
	expectCount(t, server, 24_000, "hc:fresh:users")
	expectFailure(t, server.Command(arguments("shop", writeFile(t, "bad.csv", "user,date\n1,soon\n"))...), "no row could be imported")
}
