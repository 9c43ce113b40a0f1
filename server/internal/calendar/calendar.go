// Package calendar does the arithmetic of days, ISO weeks and months.
//
// A day is text in the form time.DateOnly, and a month is like "2026-01", so both sort by time. Only
// DayOf knows of time zones: the rest works in UTC, where every day has 24 hours. A function that
// returns no error takes days that have been checked.
package calendar

import (
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	// FirstYear is when counting can start.
	FirstYear = 1970
	// FirstDay is its first day.
	FirstDay = "1970-01-01"
	// DaySeconds is the length of a day in UTC.
	DaySeconds = 24 * 60 * 60
)

// CheckDay refuses text that is not a day.
func CheckDay(day string) error {
	if _, err := time.Parse(time.DateOnly, day); err != nil {
		return fault.New(wire.CodeMalformed, "%.40q is not a date such as 2026-01-31", day)
	}
	return nil
}

// DayOf returns the day of a moment in a zone.
func DayOf(moment time.Time, zone *time.Location) string {
	return moment.In(zone).Format(time.DateOnly)
}

// Midnight returns the start of a day in UTC.
func Midnight(day string) time.Time {
	date, _ := time.Parse(time.DateOnly, day)
	return date
}

// Number counts the days from FirstDay to a day.
func Number(day string) int { return int(Midnight(day).Unix() / DaySeconds) }

// Numbered is the inverse of Number.
func Numbered(number int) string { return dateNumbered(number).Format(time.DateOnly) }

func dateNumbered(number int) time.Time { return time.Unix(int64(number)*DaySeconds, 0).UTC() }

// AddDays returns the day that lies some days after another.
func AddDays(day string, days int) string { return Numbered(Number(day) + days) }

// MonthOf returns the month of a day.
func MonthOf(day string) string { return day[:len("2006-01")] }

// Month returns the days of a month.
func Month(month string) Dates { return Months.Around(month + "-01") }
