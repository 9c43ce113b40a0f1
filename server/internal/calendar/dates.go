package calendar

import (
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const maxBuckets = 4_000

// Dates is a range of days, with both ends included. An empty end is open.
type Dates struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Check refuses dates that are malformed or in the wrong order.
func (d Dates) Check() error {
	for _, day := range []string{d.From, d.To} {
		if err := CheckDay(day); err != nil && day != "" {
			return err
		}
	}
	if d.To != "" && d.From > d.To {
		return fault.New(wire.CodeOutOfRange, "from must not be after to")
	}
	return nil
}

// IsAllTime reports whether both ends are open.
func (d Dates) IsAllTime() bool { return d == Dates{} }

// Contains reports whether a day is among the dates.
func (d Dates) Contains(day string) bool { return day >= d.From && (d.To == "" || day <= d.To) }

// Split cuts the dates into buckets of a unit, of which the first and the last may be partial.
// Dates with an open end have none.
func (d Dates) Split(by Unit) (buckets []Dates, err error) {
	if err := by.Check("by"); err != nil || d.From == "" || d.To == "" {
		return nil, err
	}
	for day, last := Number(d.From), Number(d.To); day <= last; {
		if len(buckets) == maxBuckets {
			return nil, fault.New(wire.CodeTooLarge, "a series may have at most %d buckets; ask for fewer dates or longer buckets", maxBuckets)
		}
		end := min(by.lastDay(day), last)
		buckets = append(buckets, Dates{Numbered(day), Numbered(end)})
		day = end + 1
	}
	return buckets, nil
}
