// Package fromcsv reads tables of users and dates, as spreadsheets and databases save them, and
// sends them to a server as the days on which those users did an event.
//
// Nothing is sent until all the input is read, since its last date may decide what the first one
// means. Rows wait in a temporary file, so memory use does not depend on the input's size.
package fromcsv

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"time"
	_ "time/tzdata" // the site's zone may be missing from this machine

	"github.com/headcount/headcount/cmd/headcount/internal/admin"
	"github.com/headcount/headcount/cmd/headcount/internal/input"
	"github.com/headcount/headcount/core/wire"
)

// Options say what to import. The columns and the order are found out if they are empty.
type Options struct {
	Site, Event            string
	UserColumn, DateColumn string
	DateOrder              string
}

// row is a line of data in the temporary file. Its day is chosen once its file's date order is known.
type row struct {
	File  int
	Line  int64
	User  string
	Days  dayByOrder
	Fault Fault
}

// Import brings tables into a site: Read each of them, then Send.
type Import struct {
	server  admin.Server
	options Options

	siteExists, integerIDs bool
	calendar               calendar
	tomorrow               string

	spool       *os.File
	spoolWriter *bufio.Writer
	encoder     *gob.Encoder
	rows        int64
	// orderOf has an index into orders for each file.
	orderOf []int
	report  Report
}

// Start looks up the site's zone and its kind of ids.
func Start(ctx context.Context, server admin.Server, options Options) (*Import, error) {
	i := &Import{server: server, options: options, report: Report{Skipped: map[Fault]input.Skipped{}}}
	var site struct {
		Timezone string
		UserIDs  string `json:"user_ids"`
	}
	err := server.Get(ctx, i.sitePath(), &site)
	refusal, refused := errors.AsType[*admin.Refusal](err)
	unknownSite := refused && refusal.Code == string(wire.CodeUnknownSite)
	if err != nil && !unknownSite {
		return nil, err
	}
	i.siteExists, i.integerIDs = err == nil, site.UserIDs == "integer"
	zone, err := time.LoadLocation(site.Timezone)
	if err != nil {
		return nil, err
	}
	tomorrow := time.Now().AddDate(0, 0, 1).In(zone)
	i.calendar, i.tomorrow = calendar{zone, tomorrow.Year()}, tomorrow.Format(time.DateOnly)

	if i.spool, err = os.CreateTemp("", "headcount-import-"); err != nil {
		return nil, err
	}
	// Where an open file can be removed, not even a kill leaves the ids behind.
	_ = os.Remove(i.spool.Name())
	i.spoolWriter = bufio.NewWriter(i.spool)
	i.encoder = gob.NewEncoder(i.spoolWriter)
	return i, nil
}

// Close removes the temporary file.
func (i *Import) Close() {
	_ = i.spool.Close()
	_ = os.Remove(i.spool.Name())
}

func (i *Import) sitePath() string { return "v1/sites/" + url.PathEscape(i.options.Site) }

// Rows returns how many rows were read, good or bad.
func (i *Import) Rows() int64 { return i.rows }

// Read takes in one table. After an error, the import must not be sent.
func (i *Import) Read(name string, text io.Reader) error {
	table := newRows(text)
	columns, err := findLayout(table, i.options)
	if err != nil {
		return cmp.Or(table.err(), err)
	}
	var dates orderEvidence
	for {
		cells, lines := table.at(0, columns.separator)
		if lines == 0 {
			break
		}
		next := row{File: len(i.orderOf), Line: table.taken + 1, User: cell(cells, columns.user)}
		table.take(lines)
		switch date := cell(cells, columns.date); {
		case cells == nil:
			next.Fault = openQuote
		case !columns.isData(cells):
			continue
		case columns.header != nil && len(cells) > len(columns.header):
			// A separator that lacks its quotes has moved the cells after it.
			next.Fault = extraCells
		case date == "":
			next.Fault = noDate
		default:
			next.Days, next.Fault = i.calendar.read(date), checkUser(next.User, i.integerIDs)
			dates.note(next.Line, date, next.Days)
		}
		if err := i.encoder.Encode(&next); err != nil {
			return fmt.Errorf("cannot write a temporary file: %w", err)
		}
		i.rows++
	}
	if err := table.err(); err != nil {
		return err
	}
	order := slices.Index(orders[:], i.options.DateOrder)
	if order < 0 {
		if order, err = dates.chooseOrder(); err != nil {
			return err
		}
	}
	source := Source{File: name, UserColumn: columns.name(columns.user), DateColumn: columns.name(columns.date)}
	if dates != (orderEvidence{}) {
		source.DateOrder = orders[order]
	}
	i.orderOf, i.report.Sources = append(i.orderOf, order), append(i.report.Sources, source)
	return nil
}

// replay calls take with each good row's user and day, and reports the others.
func (i *Import) replay(take func(user, day string) error, progress func(rows int)) error {
	if err := i.spoolWriter.Flush(); err != nil {
		return fmt.Errorf("cannot write a temporary file: %w", err)
	}
	if _, err := i.spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	decoder := gob.NewDecoder(i.spool)
	for range i.rows {
		var next row
		if err := decoder.Decode(&next); err != nil {
			return fmt.Errorf("cannot read the temporary file: %w", err)
		}
		day := next.Days[i.orderOf[next.File]]
		if fault := cmp.Or(next.Fault, i.checkDay(day)); fault != "" {
			i.report.Skipped[fault] = i.report.Skipped[fault].With(i.report.Sources[next.File].File, next.Line)
			progress(1)
		} else if err := take(next.User, day); err != nil {
			return err
		}
	}
	return nil
}

func (i *Import) checkDay(day string) Fault {
	switch {
	case day == "":
		return malformedDate
	case day < "1970":
		return earlyDate
	case day > i.tomorrow:
		return futureDate
	}
	return ""
}
