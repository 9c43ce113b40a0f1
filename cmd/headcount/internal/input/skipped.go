package input

import (
	"strconv"
	"strings"
)

const maxExamples = 10

// Skipped is the lines with one fault.
type Skipped struct {
	Count    int64
	Examples []Line
}

// Line is a place in the input.
type Line struct {
	File   string
	Number int64
}

// With counts one more line.
func (s Skipped) With(file string, number int64) Skipped {
	if s.Count++; s.Count <= maxExamples {
		s.Examples = append(s.Examples, Line{file, number})
	}
	return s
}

// String lists the examples.
func (s Skipped) String() string {
	var places []string
	for _, line := range s.Examples {
		place := "line "
		if line.File != "" {
			place = line.File + ":"
		}
		places = append(places, place+strconv.FormatInt(line.Number, 10))
	}
	if s.Count > int64(len(places)) {
		places = append(places, "…")
	}
	return strings.Join(places, ", ")
}
