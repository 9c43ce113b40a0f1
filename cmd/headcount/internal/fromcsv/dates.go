package fromcsv

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// orders are the values of --date-order.
var orders = [...]string{"dmy", "mdy", "ymd"}

// dayByOrder has a cell's day under each of the orders, as time.DateOnly, or "" if it has none.
type dayByOrder [len(orders)]string

func unambiguous(day string) dayByOrder { return dayByOrder{day, day, day} }

var (
	numberSyntax  = regexp.MustCompile(`^(\d+)(?:[.,]\d+)?$`)
	compactSyntax = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t _]?(\d\d)(\d\d)(\d\d)?([.,]\d+)?( ?[z+-].*)?)?$`)
	clockSyntax   = regexp.MustCompile(`(?:t|:|\bat |\b)(\d\d?):([0-5]\d)(?::(?:[0-5]\d|60)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?` +
		`(z|utc|gmt)? ?(?:([+-])(\d\d?):?([0-5]\d)?(?: [a-z]{3,5}$| ?\(.*\)$|\[.*\]$)?)?`)
	wordSyntax = regexp.MustCompile(`(\d+)(?:st|nd|rd|th)?|[^\d ,./-]+`)
)

// calendar turns cells into days in a site's zone.
type calendar struct {
	zone *time.Location
	// lastYear is the latest that a year of two digits can mean.
	lastYear int
}

func (c calendar) read(cell string) dayByOrder {
	if _, err := time.Parse(time.DateOnly, cell); err == nil {
		return unambiguous(cell)
	}
	text := strings.Join(strings.Fields(strings.ToLower(cell)), " ")
	if m := compactSyntax.FindStringSubmatch(text); m != nil {
		text = m[1] + "-" + m[2] + "-" + m[3]
		if m[4] != "" {
			text += " " + m[4] + ":" + m[5] + ":" + cmp.Or(m[6], "00") + m[8]
		}
	} else if m := numberSyntax.FindStringSubmatch(text); m != nil {
		return unambiguous(c.fromNumber(m[1]))
	}
	date, clock, ok := cutClock(text)
	if !ok {
		return dayByOrder{}
	}
	var days dayByOrder
	for i, parts := range arrange(date) {
		days[i] = c.day(parts, clock)
	}
	return days
}

// fromNumber tells a spreadsheet's serial number, and the unit of a Unix time, by the number of digits.
func (c calendar) fromNumber(digits string) string {
	switch size := len(digits); size {
	case 5:
		return time.Date(1899, 12, 30+number(digits), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	case 9, 10, 12, 13, 15, 16, 18, 19:
		// The seconds have 9 or 10 digits, and each finer unit adds three.
		seconds, _ := strconv.ParseInt(digits[:9+size%3], 10, 64)
		return time.Unix(seconds, 0).In(c.zone).Format(time.DateOnly)
	}
	return ""
}

// clock is a time of day. Without a zone it is the site's, and does not change the day.
type clock struct {
	hour, minute int
	zone         *time.Location
}

func cutClock(text string) (date string, at clock, ok bool) {
	m := clockSyntax.FindStringSubmatch(text)
	if m == nil {
		return text, at, true
	}
	at = clock{hour: number(m[1]), minute: number(m[2])}
	if at.hour > 23 || m[3] != "" && at.hour > 12 || number(m[6]) > 14 {
		return "", at, false
	}
	switch m[3] {
	case "a":
		at.hour %= 12
	case "p":
		at.hour = at.hour%12 + 12
	}
	if m[4] != "" || m[5] != "" {
		offset := number(m[6])*3600 + number(m[7])*60
		if m[5] == "-" {
			offset = -offset
		}
		at.zone = time.FixedZone("", offset)
	}
	return strings.Replace(text, m[0], " ", 1), at, true
}

type dateParts struct{ year, month, day string }

// arrange says which part of a date is which under each of the orders.
func arrange(date string) (arranged [len(orders)]dateParts) {
	var numbers []string
	var month string
	for _, word := range wordSyntax.FindAllStringSubmatch(date, -1) {
		switch named := monthNumber(word[0]); {
		case word[1] != "":
			numbers = append(numbers, word[1])
		case named != "" && month == "":
			month = named
		case !isWeekday(word[0]):
			return arranged
		}
	}
	var only dateParts
	switch {
	case month != "" && len(numbers) == 2 && len(numbers[0]) == 4:
		only = dateParts{numbers[0], month, numbers[1]}
	case month != "" && len(numbers) == 2:
		only = dateParts{numbers[1], month, numbers[0]}
	case month != "" || len(numbers) != 3:
		return arranged
	case len(numbers[0]) == 4:
		only = dateParts{numbers[0], numbers[1], numbers[2]}
	default:
		first, second, third := numbers[0], numbers[1], numbers[2]
		return [...]dateParts{{third, second, first}, {third, first, second}, {first, second, third}}
	}
	return [...]dateParts{only, only, only}
}

func monthNumber(word string) string {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return strconv.Itoa(int(month))
		}
	}
	return ""
}

func isWeekday(word string) bool {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if abbreviates(word, day.String()) {
			return true
		}
	}
	return false
}

func abbreviates(word, name string) bool {
	return len(word) >= 3 && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)])
}

func (c calendar) day(parts dateParts, at clock) string {
	year, month, day := number(parts.year), time.Month(number(parts.month)), number(parts.day)
	if len(parts.year) == 2 {
		year += 1900
		if year < 1970 {
			year += 100
		}
		if year > c.lastYear {
			return ""
		}
	} else if len(parts.year) != 4 {
		return ""
	}
	if len(parts.month) > 2 || len(parts.day) > 2 {
		return ""
	}
	moment := time.Date(year, month, day, at.hour, at.minute, 0, 0, cmp.Or(at.zone, time.UTC))
	if moment.Month() != month || moment.Day() != day {
		return ""
	}
	if at.zone != nil {
		moment = moment.In(c.zone)
	}
	if moment.Year() < 0 || moment.Year() > 9999 {
		return ""
	}
	return moment.Format(time.DateOnly)
}

// number is for digits that a pattern has matched. It gives 0 for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
