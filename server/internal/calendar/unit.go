package calendar

import (
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// Unit is the length of a period.
type Unit string

// The units. Weeks start on Monday.
const (
	Days   Unit = "day"
	Weeks  Unit = "week"
	Months Unit = "month"
)

// Check refuses an unknown unit, and names the parameter that it came in.
func (u Unit) Check(parameter string) error {
	if u != Days && u != Weeks && u != Months {
		return fault.New(wire.CodeMalformed, "%s must be day, week or month", parameter)
	}
	return nil
}

// Around returns the whole period that holds a day.
func (u Unit) Around(day string) Dates {
	number := Number(day)
	return Dates{Numbered(u.firstDay(number)), Numbered(u.lastDay(number))}
}

// firstDay and lastDay work on the numbers of days, since a period can end after the year 9999.
func (u Unit) firstDay(number int) int {
	switch date := dateNumbered(number); u {
	case Weeks:
		return number - (int(date.Weekday())+6)%7
	case Months:
		return number - date.Day() + 1
	}
	return number
}

func (u Unit) lastDay(number int) int {
	switch date := dateNumbered(number); u {
	case Weeks:
		return u.firstDay(number) + 6
	case Months:
		return number - date.Day() + date.AddDate(0, 1, -date.Day()).Day()
	}
	return number
}
