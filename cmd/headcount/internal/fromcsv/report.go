package fromcsv

import "github.com/headcount/headcount/cmd/headcount/internal/input"

// Fault is why a row is skipped.
type Fault string

const (
	openQuote      Fault = "quotes that do not match"
	extraCells     Fault = "more cells than the header"
	noUser         Fault = "no user id"
	roundedUser    Fault = "an id that was saved as a number and not as text, such as 1.23E+17 or 123.0"
	malformedUser  Fault = "an id over 256 bytes, not in UTF-8 or with a control character"
	userOutOfRange Fault = "an id that is not a whole number from 0 to 4294967295, as this site needs"
	noDate         Fault = "no date"
	malformedDate  Fault = "a date that cannot be read"
	earlyDate      Fault = "a date before 1970"
	futureDate     Fault = "a date after tomorrow"
)

// Source says how a file was read.
type Source struct {
	File, UserColumn, DateColumn string
	// DateOrder is empty if it made no difference.
	DateOrder string
}

// Report says what became of the rows.
type Report struct {
	CreatedSite bool
	Sources     []Source
	// Imported is how many rows the server has, and Added how many of them it did not have before.
	Imported, Added   int64
	FirstDay, LastDay string
	Skipped           map[Fault]input.Skipped
}
