package fromcsv

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const (
	maxLine = 1 << 20
	// maxRowLines bounds the search for the quote that ends a cell.
	maxRowLines = 1000
)

// rows reads a table. It gives encoding/csv one row at a time, so that a quote that is never closed
// costs its own line and not the rest of the file.
type rows struct {
	lines *bufio.Scanner
	ahead []string
	// taken is the number of lines before those ahead.
	taken  int64
	buffer *bufio.Reader
}

func newRows(text io.Reader) *rows {
	source := &failureReader{Reader: text}
	lines := bufio.NewScanner(source)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	// After a failure the last line may be cut short.
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) { return scanLine(data, atEOF && !source.failed) })
	return &rows{lines: lines, buffer: bufio.NewReader(nil)}
}

type failureReader struct {
	io.Reader
	failed bool
}

func (w *failureReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.failed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}

// scanLine ends a line at LF, CRLF or CR.
func scanLine(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// peek returns a line that is not yet taken, counting from 0.
func (r *rows) peek(i int) (string, bool) {
	for len(r.ahead) <= i {
		if !r.lines.Scan() {
			return "", false
		}
		// Files that were joined with cat have byte order marks in the middle.
		r.ahead = append(r.ahead, strings.TrimPrefix(r.lines.Text(), "\ufeff"))
	}
	return r.ahead[i], true
}

func (r *rows) take(lines int) {
	r.ahead = r.ahead[lines:]
	r.taken += int64(lines)
}

// err says why the lines ended, if that was not the end of the text.
func (r *rows) err() error {
	line := r.taken + int64(len(r.ahead)) + 1
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than 1 MiB", line)
	case err != nil:
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// at returns the trimmed cells of the row that starts at a line ahead, and how many lines it has:
// 0 past the end. The cells are nil if its quotes do not match.
func (r *rows) at(start int, separator rune) (cells []string, lines int) {
	first, ok := r.peek(start)
	if !ok {
		return nil, 0
	}
	if cells = r.split(first, separator); cells != nil {
		return cells, 1
	}
	for i, size, quotes := 1, 0, strings.Count(first, `"`); quotes%2 == 1 && i < maxRowLines && size < maxLine; i++ {
		line, ok := r.peek(start + i)
		if !ok {
			break
		}
		size += len(line)
		if quotes += strings.Count(line, `"`); quotes%2 == 0 {
			if cells = r.split(strings.Join(r.ahead[start:start+i+1], "\n"), separator); cells != nil {
				return cells, i + 1
			}
		}
	}
	return nil, 1
}

var spacedQuotes = regexp.MustCompile(`(^|[,;|\t]) *("(?:[^"]|"")*") *`)

func (r *rows) split(row string, separator rune) []string {
	if row == "" {
		return []string{}
	}
	cells, err := r.parse(row, separator, false)
	if err != nil {
		row = spacedQuotes.ReplaceAllString(row, "$1$2")
		cells, err = r.parse(row, separator, false)
	}
	if errors.Is(err, csv.ErrBareQuote) {
		cells, err = r.parse(row, separator, true)
	}
	if err != nil {
		return nil
	}
	for i, cell := range cells {
		// ="007" is how exports keep a spreadsheet from taking text for a number.
		if cell = strings.TrimSpace(cell); len(cell) > 2 && strings.HasPrefix(cell, `="`) && strings.HasSuffix(cell, `"`) {
			cell = cell[2 : len(cell)-1]
		}
		cells[i] = cell
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (r *rows) parse(row string, separator rune, lazy bool) ([]string, error) {
	r.buffer.Reset(strings.NewReader(row))
	reader := csv.NewReader(r.buffer)
	reader.Comma, reader.LazyQuotes = separator, lazy
	return reader.Read()
}

func cell(cells []string, column int) string {
	if column < len(cells) {
		return cells[column]
	}
	return ""
}
