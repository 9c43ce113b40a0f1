package fromcsv

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/headcount/headcount/cmd/headcount/internal/input"
)

var tokyo = calendar{time.FixedZone("", 9*3600), 2026}

var dateCases = map[dayByOrder][]string{
	unambiguous("1997-01-02"): {
		"1997-01-02", "19970102", "1997/1/2", "1997. 1. 2.", "2-Jan-97", "January 2nd, 1997", "Thursday, 2 January 1997", "02JAN1997",
		"1997-01-02 23:59", "1997-01-02T23:59:59.123", "Jan 2, 1997 at 11:30 PM", "19970102235959", "35432", "35432,99",
		"1997-01-01T15:00:00Z", "1997-01-01 10:00:00-05", "1997-01-03T01:00:00+1200", "19970101T150000Z", "1997-01-01 3:00 pm UTC",
		"Wed, 01 Jan 1997 15:00:00 GMT", "Wed Jan 01 1997 16:00:00 GMT+0100 (CET)", "1997-01-01 15:00:00 +0000 UTC",
		"01/Jan/1997:15:00:00 +0000", "Thu Jan  2 23:00:00 1997", "852130800", "852130800.5", "852130800000",
	},
	unambiguous("2024-01-01"):                  {"1704121199", "1704121199000", "1704121199000000", "1704121199000000000", "2024-01-01 12:00 AM +09:00"},
	{"1997-02-01", "1997-01-02", ""}:           {"1/2/1997", "01.02.97", "01-02-1997 10:00"},
	{"2003-02-01", "2003-01-02", "2001-02-03"}: {"01/02/03"},
	{"", "1997-01-13", ""}:                     {"1/13/97"},
	{}: {
		"", "soon", "1997", "1997-01", "Jan-97", "1997-02-30", "19971301", "13/13/1997", "1997-01-02 25:00", "1997-01-02 10:00 EST",
		"1.7E+09", "10:30", "-35432", "1/2/997",
	},
}

func TestDates(t *testing.T) {
	t.Parallel()
	for want, cells := range dateCases {
		for _, cell := range cells {
			if got := tokyo.read(cell); got != want {
				t.Errorf("%q is %q, want %q", cell, got, want)
			}
		}
	}
}

// readTable lists the good rows, and then the bad ones.
func readTable(t *testing.T, text io.Reader, options Options) (string, error) {
	spool, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	spoolWriter := bufio.NewWriter(spool)
	i := &Import{
		options: options, calendar: tokyo, tomorrow: "2026-06-01", report: Report{Skipped: map[Fault]input.Skipped{}},
		spool: spool, spoolWriter: spoolWriter, encoder: gob.NewEncoder(spoolWriter),
	}
	defer i.Close()
	if err := i.Read("", text); err != nil {
		return "", err
	}
	var got []string
	err = i.replay(func(user, day string) error {
		if _, err := time.Parse(time.DateOnly, day); err != nil || checkUser(user, false) != "" {
			t.Errorf("the server would refuse %q on %q", user, day)
		}
		got = append(got, user+" "+day)
		return nil
	}, func(int) {})
	for _, fault := range slices.Sorted(maps.Keys(i.report.Skipped)) {
		for _, line := range i.report.Skipped[fault].Examples {
			got = append(got, fmt.Sprintf("%d: %s", line.Number, fault))
		}
	}
	return strings.Join(got, "; "), err
}

const both = "007 1997-01-02; 18446744073709551615 1997-01-13"

var tableCases = []struct {
	text          string
	options       Options
	want, failure string
}{
	{text: "User_ID,Created At\r007,1997-01-02\r\r,\r18446744073709551615,1997-01-13", want: both},
	{text: "sep=;\r\nOrders, by user\r\n\r\nid;Customer Id;day\r\n1; \"007\" ;2.1.1997\r\n2;18446744073709551615;13.1.1997;;\r\n", want: both},
	{text: "note\tuid\ttimestamp\n\"a\n\"\"b\"\"\"\t=\"007\"\t1/2/97\nnote\tuid\ttimestamp\n\t18446744073709551615\t1/13/97\n", want: both},
	{text: "1997-01-02;007\n1997-01-13;18446744073709551615\n", options: Options{UserColumn: "2", DateColumn: "1"}, want: both},
	{text: "who,date,day\na,x,1/2/2003\n", options: Options{UserColumn: "WHO", DateColumn: "3", DateOrder: "mdy"}, want: "a 2003-01-02"},
	{text: "user,date\n12e45,20030101\n123.0,20030101\n", want: "12e45 2003-01-01; 3: " + string(roundedUser)},
	{text: "user,date\na,1/1/2003\n", want: "a 2003-01-01"},
	{
		text: "user,date\n\"a,1997-01-02\n1.23E+17,1997-01-02\n,1997-01-02\nb,2099-01-01\nc,1969-12-31\nd,x\n1,234,1997-01-02\n\"e\",1997-01-02\n",
		want: fmt.Sprintf("e 1997-01-02; 5: %s; 6: %s; 7: %s; 3: %s; 8: %s; 4: %s; 2: %s",
			futureDate, earlyDate, malformedDate, roundedUser, extraCells, noUser, openQuote),
	},
	{text: "user,date\na,1/2/2003\n", failure: `line 2: "1/2/2003" could be 2003-02-01 or 2003-01-02`},
	{text: "user,date\na,13/2/2003\nb,2/13/2003\n", failure: "no one order fits"},
	{text: "user,uid,date\n", failure: `1 "user" or 2 "uid": choose one with --user-column`},
	{text: "user,amount\n", failure: "--date-column"},
	{text: "PK\x03\x04", failure: "save it as CSV"},
	{text: "", failure: "no table"},
}

func TestTables(t *testing.T) {
	t.Parallel()
	for _, c := range tableCases {
		got, err := readTable(t, iotest.OneByteReader(strings.NewReader(c.text)), c.options)
		if got != c.want || (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%q gave %q, %v", c.text, got, err)
		}
	}
}

func TestUnreadableTextIsAnError(t *testing.T) {
	t.Parallel()
	for want, rest := range map[string]io.Reader{
		"line 2: unexpected EOF":      iotest.ErrReader(io.ErrUnexpectedEOF),
		"line 2 is longer than 1 MiB": strings.NewReader(strings.Repeat("x", maxLine)),
	} {
		if _, err := readTable(t, io.MultiReader(strings.NewReader("user,date\na,"), rest), Options{}); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzDate(f *testing.F) {
	for _, cells := range dateCases {
		for _, cell := range cells {
			f.Add(cell)
		}
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for _, day := range tokyo.read(cell) {
			if _, err := time.Parse(time.DateOnly, day); day != "" && err != nil {
				t.Errorf("%q is %q", cell, day)
			}
		}
	})
}

func FuzzTable(f *testing.F) {
	for _, c := range tableCases {
		f.Add(c.text, c.options.UserColumn, c.options.DateColumn)
	}
	f.Fuzz(func(t *testing.T, text, user, date string) {
		options := Options{UserColumn: user, DateColumn: date}
		whole, _ := readTable(t, strings.NewReader(text), options)
		if pieces, _ := readTable(t, iotest.OneByteReader(strings.NewReader(text)), options); pieces != whole {
			t.Errorf("%q at once, but %q a byte at a time", whole, pieces)
		}
	})
}
