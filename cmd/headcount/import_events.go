package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/headcount/headcount/cmd/headcount/internal/fromcsv"
	"github.com/headcount/headcount/cmd/headcount/internal/input"
)

type importEventsCommand struct {
	connection
	Site       string   `required:"" placeholder:"SITE" help:"The site to record in. It is created if it does not exist."`
	Event      string   `default:"check-in" placeholder:"EVENT" help:"What the users did (${default})."`
	UserColumn string   `placeholder:"COLUMN" help:"The column of user ids, by name or by number from 1."`
	DateColumn string   `placeholder:"COLUMN" help:"The column of dates, by name or by number from 1."`
	DateOrder  string   `enum:"auto,dmy,mdy,ymd" default:"auto" placeholder:"ORDER" help:"How to read a date such as 01/02/03: dmy, mdy or ymd. By default each file's dates decide."`
	Files      []string `arg:"" optional:"" name:"file" help:"CSV or TSV; plain, gzip or zstd. None, or -, is standard input."`
}

func (c *importEventsCommand) Run(ctx context.Context) error {
	if strings.Trim(c.Site, ".") == "" || c.Event == "" {
		return errors.New("--site and --event need names, such as shop and purchase")
	}
	files, err := input.Find(c.Files)
	if err != nil {
		return err
	}
	server, err := c.admin(ctx)
	if err != nil {
		return err
	}
	events, err := fromcsv.Start(ctx, server, fromcsv.Options{
		Site: c.Site, Event: c.Event, UserColumn: c.UserColumn, DateColumn: c.DateColumn, DateOrder: c.DateOrder,
	})
	if err != nil {
		return err
	}
	defer events.Close()

	err = files.EachNamed(ctx, events.Read)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		return fmt.Errorf("%w; nothing was imported", err)
	}
	return c.send(ctx, events)
}

func (c *importEventsCommand) send(ctx context.Context, events *fromcsv.Import) error {
	bar := input.NewBarOf("rows", max(events.Rows(), 1))
	report, err := events.Send(ctx, func(rows int) { _ = bar.Add(rows) })
	_ = bar.Finish()
	fmt.Print(c.describe(report, events.Rows()))
	if err != nil {
		return incomplete(ctx, err)
	}
	if report.Imported == 0 && events.Rows() > 0 {
		return errors.New("no row could be imported: if the columns are wrong, see --user-column and --date-column")
	}
	return nil
}

func (c *importEventsCommand) describe(report fromcsv.Report, rows int64) string {
	var text strings.Builder
	if report.CreatedSite {
		fmt.Fprintf(&text, "Created the site %q, with days in UTC.\n", c.Site)
	}
	for _, source := range report.Sources {
		if source.File != "" {
			text.WriteString(source.File + ": ")
		}
		fmt.Fprintf(&text, "Users are from %s and dates from %s", source.UserColumn, source.DateColumn)
		if source.DateOrder != "" {
			text.WriteString(", read as " + source.DateOrder)
		}
		text.WriteString(".\n")
	}
	fmt.Fprintf(&text, "Imported %s of %s as %q in %q", humanize.Comma(report.Imported), quantity(rows, "row"), c.Event, c.Site)
	if report.Imported > 0 {
		fmt.Fprintf(&text, ", from %s to %s", report.FirstDay, report.LastDay)
	}
	text.WriteString(".\n")
	if known := report.Imported - report.Added; known > 0 {
		fmt.Fprintf(&text, "Already recorded for that user and day: %s.\n", humanize.Comma(known))
	}
	for _, fault := range slices.Sorted(maps.Keys(report.Skipped)) {
		skipped := report.Skipped[fault]
		fmt.Fprintf(&text, "Skipped %s with %s: %s\n", quantity(skipped.Count, "row"), fault, skipped)
	}
	return text.String()
}
