package fromcsv

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// headerLines is how far down a header may be.
const headerLines = 50

var separatorLine = regexp.MustCompile(`(?i)^"?sep=([,;|\t])"?[,;\t ]*$`)

// layout says where a table has its users and dates.
type layout struct {
	separator  rune
	user, date int
	// header is nil if both columns were given by number.
	header []string
}

// column is one of the two that an import needs.
type column struct {
	what, flag, given string
	// usual matches a normalized name. Later patterns count only if no name matches an earlier one.
	usual []*regexp.Regexp
}

// A bare "id" is left out: it is as often the row's as the user's.
var userNames = []*regexp.Regexp{
	regexp.MustCompile(`^((user|customer|cust|member|account|visitor|client|person|player|subscriber|distinct) ?(id|uuid|guid|key|no|number)?|uid)$`),
	regexp.MustCompile(`^(user ?name|login|(user ?|customer ?)?e ?mail( ?address)?)$`),
}

var dateNames = []*regexp.Regexp{
	regexp.MustCompile(`^(day|ts|created( ?(at|on|date))?|(event|order|purchase) ?(date|day|time)|(.+ )?(date|date ?time|time ?stamp)|.+ed at)( utc)?$`),
	regexp.MustCompile(`^((.+ )?time|dt|when|datum|fecha)$`),
}

// normalize gives "user id" for User_ID.
func normalize(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), " ")
}

func (c column) number() (index int, ok bool) {
	number, err := strconv.Atoi(c.given)
	return number - 1, err == nil && number > 0
}

func (c column) candidates(header []string) []int {
	if index, ok := c.number(); ok && index < len(header) {
		return []int{index}
	}
	tests := []func(string) bool{
		func(name string) bool { return name == c.given },
		func(name string) bool { return name != "" && normalize(name) == normalize(c.given) },
	}
	if c.given == "" {
		tests = nil
		for _, usual := range c.usual {
			tests = append(tests, func(name string) bool { return usual.MatchString(normalize(name)) })
		}
	}
	for _, matches := range tests {
		var found []int
		for i, name := range header {
			if matches(name) {
				found = append(found, i)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func (c column) find(header []string) (int, error) {
	found := c.candidates(header)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("the %s could be in column %s: choose one with %s", c.what, listColumns(header, found, " or "), c.flag)
	}
	for i := range min(len(header), 20) {
		found = append(found, i)
	}
	missing := "no " + c.what + " column"
	if c.given != "" {
		missing = fmt.Sprintf("no column %q", c.given)
	}
	return 0, fmt.Errorf("%s among %s: give its name or number with %s", missing, listColumns(header, found, ", "), c.flag)
}

func listColumns(header []string, columns []int, between string) string {
	var names []string
	for _, i := range columns {
		names = append(names, fmt.Sprintf("%d %.40q", i+1, header[i]))
	}
	return strings.Join(names, between)
}

// findLayout finds the separator and the columns, and consumes the lines above the data.
func findLayout(table *rows, options Options) (layout, error) {
	separators := []rune{',', ';', '\t', '|'}
	first, _ := table.peek(0)
	if strings.ContainsRune(first, 0) || strings.HasPrefix(first, "PK\x03\x04") || strings.HasPrefix(first, "\xd0\xcf\x11\xe0") {
		return layout{}, errors.New("this is not text: unpack it, or save it as CSV in UTF-8")
	}
	if match := separatorLine.FindStringSubmatch(first); match != nil {
		separators = []rune(match[1])
		table.take(1)
	}
	user := column{"user", "--user-column", options.UserColumn, userNames}
	date := column{"date", "--date-column", options.DateColumn, dateNames}
	userIndex, userNumbered := user.number()
	dateIndex, dateNumbered := date.number()
	if userNumbered && dateNumbered {
		found := numberedLayout(table, separators, userIndex, dateIndex)
		return found, found.check()
	}

	// The header is the first row that names both columns. Failing that, the likeliest row explains what is missing.
	var found layout
	var best, end int
	for start := 0; start < headerLines && best < 2; start++ {
		for _, separator := range separators {
			cells, lines := table.at(start, separator)
			named := min(len(user.candidates(cells)), 1) + min(len(date.candidates(cells)), 1)
			if len(cells) < 2 {
				named = 0
			}
			if named > best || named == best && len(cells) > len(found.header) {
				found, best, end = layout{separator: separator, header: cells}, named, start+lines
			}
		}
	}
	if found.header == nil {
		return layout{}, errors.New("there is no table: it needs a user column and a date column")
	}
	table.take(end)
	var userErr, dateErr error
	found.user, userErr = user.find(found.header)
	found.date, dateErr = date.find(found.header)
	if err := errors.Join(userErr, dateErr); err != nil {
		return layout{}, err
	}
	return found, found.check()
}

// numberedLayout needs no header. The data starts at the first row with a digit for its date.
func numberedLayout(table *rows, separators []rune, user, date int) layout {
	found, most := layout{separator: separators[0], user: user, date: date}, 0
	for _, separator := range separators {
		var wide int
		for start := range headerLines {
			if cells, _ := table.at(start, separator); len(cells) > max(user, date) {
				wide++
			}
		}
		if wide > most {
			found.separator, most = separator, wide
		}
	}
	for start := range headerLines {
		if cells, _ := table.at(start, found.separator); len(cells) > user && strings.ContainsFunc(cell(cells, date), unicode.IsDigit) {
			table.take(start)
			break
		}
	}
	return found
}

func (l layout) check() error {
	if l.user == l.date {
		return fmt.Errorf("column %d cannot be both the user and the date: see --user-column and --date-column", l.user+1)
	}
	return nil
}

func (l layout) isData(cells []string) bool { return len(cells) > 0 && !slices.Equal(cells, l.header) }

func (l layout) name(column int) string {
	if l.header == nil {
		return "column " + strconv.Itoa(column+1)
	}
	return fmt.Sprintf("%.40q", l.header[column])
}
