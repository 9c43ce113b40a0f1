package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/headcount/headcount/cmd/headcount/internal/fromlog"
	"github.com/headcount/headcount/cmd/headcount/internal/input"
)

type importLogCommand struct {
	connection
	Site  string   `required:"" placeholder:"SITE" help:"The site to count in. It is created if it does not exist."`
	All   bool     `help:"Count every request: also bots, assets, errors, redirects and methods other than GET."`
	Files []string `arg:"" optional:"" name:"file" help:"Logs in the common or combined format or Caddy's JSON; plain, gzip or zstd. None, or -, is standard input."`
}

func (c *importLogCommand) Run(ctx context.Context) error {
	if strings.Trim(c.Site, ".") == "" {
		return errors.New("--site needs a name, such as blog")
	}
	files, err := input.Find(c.Files)
	if err != nil {
		return err
	}
	server, err := c.admin(ctx)
	if err != nil {
		return err
	}
	logs, err := fromlog.Start(ctx, server, c.Site, c.All)
	if err != nil {
		return err
	}
	err = files.EachNamed(ctx, func(name string, text io.Reader) error { return logs.Read(ctx, name, text) })
	report := logs.Report()
	fmt.Print(describeLogImport(report, c.Site))
	if err != nil {
		return incomplete(ctx, err)
	}
	if report.Requests == 0 && len(report.Skipped) > 0 {
		return errors.New("no line could be read: a log must be in the common or combined format, or Caddy's JSON")
	}
	return nil
}

func describeLogImport(report fromlog.Report, site string) string {
	var text strings.Builder
	if report.CreatedSite {
		fmt.Fprintf(&text, "Created the site %q, with days in UTC.\n", site)
	}
	fmt.Fprintf(&text, "Counted %s of %s in %q.\n", humanize.Comma(report.Counted), quantity(report.Requests, "request"), site)
	if report.Known > 0 {
		fmt.Fprintf(&text, "Already imported: %s.\n", humanize.Comma(report.Known))
	}
	var dropped []string
	for _, cause := range slices.Sorted(maps.Keys(report.Dropped)) {
		dropped = append(dropped, string(cause)+" "+humanize.Comma(report.Dropped[cause]))
	}
	if dropped != nil {
		fmt.Fprintf(&text, "Left out, unless you add --all: %s.\n", strings.Join(dropped, "; "))
	}
	for _, fault := range slices.Sorted(maps.Keys(report.Skipped)) {
		skipped := report.Skipped[fault]
		fmt.Fprintf(&text, "Skipped %s, %s: %s\n", quantity(skipped.Count, "line"), fault, skipped)
	}
	return text.String()
}
