package fromcsv

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

const (
	// bufferedRows are grouped by day before they are sent, so that an unsorted file does not rewrite each day's bitmap often.
	bufferedRows = 250_000
	// requestIDs of the longest kind, with every byte escaped, fit the server's 16 MiB.
	requestIDs  = 10_000
	requestDays = 100
)

type dayOfUsers struct {
	Date  string   `json:"date"`
	Users []string `json:"users"`
}

// Send imports the rows that were read, and creates the site if it is missing and a row is good.
// The report is valid after an error too.
func (i *Import) Send(ctx context.Context, progress func(rows int)) (Report, error) {
	users, buffered := map[string][]string{}, 0
	err := i.replay(func(user, day string) error {
		users[day] = append(users[day], user)
		buffered++
		if buffered%bufferedRows != 0 {
			return nil
		}
		defer clear(users)
		return i.sendDays(ctx, users, progress)
	}, progress)
	if err == nil {
		err = i.sendDays(ctx, users, progress)
	}
	return i.report, err
}

func (i *Import) sendDays(ctx context.Context, users map[string][]string, progress func(rows int)) error {
	for dates := slices.Sorted(maps.Keys(users)); len(dates) > 0; {
		var days []dayOfUsers
		var ids int
		for len(dates) > 0 && len(days) < requestDays && ids < requestIDs {
			date := dates[0]
			size := min(len(users[date]), requestIDs-ids)
			days, ids = append(days, dayOfUsers{date, users[date][:size]}), ids+size
			if users[date] = users[date][size:]; len(users[date]) == 0 {
				dates = dates[1:]
			}
		}
		if err := i.post(ctx, days); err != nil {
			return err
		}
		i.report.Imported += int64(ids)
		progress(ids)
	}
	return nil
}

func (i *Import) post(ctx context.Context, days []dayOfUsers) error {
	if !i.siteExists {
		if err := i.server.Put(ctx, i.sitePath(), struct{}{}, &struct{}{}); err != nil {
			return err
		}
		i.siteExists, i.report.CreatedSite = true, true
	}
	var response struct{ Added int64 }
	body := func() any { return map[string]any{"event": i.options.Event, "days": days} }
	if err := i.server.Post(ctx, i.sitePath()+"/activity", body, &response); err != nil {
		return err
	}
	i.report.Added += response.Added
	i.report.FirstDay = min(cmp.Or(i.report.FirstDay, days[0].Date), days[0].Date)
	i.report.LastDay = max(i.report.LastDay, days[len(days)-1].Date)
	return nil
}
