package calendar

import (
	"slices"
	"testing"
)

func TestPeriodsAroundADay(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		unit Unit
		day  string
		want Dates
	}{
		{Days, "2024-02-29", Dates{"2024-02-29", "2024-02-29"}},
		{Weeks, "2025-01-01", Dates{"2024-12-30", "2025-01-05"}},
		{Weeks, "2025-01-05", Dates{"2024-12-30", "2025-01-05"}},
		{Weeks, FirstDay, Dates{"1969-12-29", "1970-01-04"}},
		{Months, "2024-01-31", Dates{"2024-01-01", "2024-01-31"}},
		{Months, "2024-02-01", Dates{"2024-02-01", "2024-02-29"}},
	} {
		if got := c.unit.Around(c.day); got != c.want {
			t.Errorf("the %s of %s is %v, want %v", c.unit, c.day, got, c.want)
		}
	}
}

func TestSplitCutsItsEnds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		unit  Unit
		dates Dates
		want  []Dates
	}{
		{Months, Dates{"2024-01-30", "2024-03-02"}, []Dates{{"2024-01-30", "2024-01-31"}, {"2024-02-01", "2024-02-29"}, {"2024-03-01", "2024-03-02"}}},
		{Weeks, Dates{"9999-12-26", "9999-12-31"}, []Dates{{"9999-12-26", "9999-12-26"}, {"9999-12-27", "9999-12-31"}}},
		{Days, Dates{From: "2024-01-30"}, nil},
	} {
		if got, err := c.dates.Split(c.unit); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%v by %s: got %v, %v, want %v", c.dates, c.unit, got, err, c.want)
		}
	}
}
