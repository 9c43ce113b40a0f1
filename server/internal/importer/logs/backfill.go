// Package logs counts the requests of access logs, each of them once.
//
// A request is known by its fingerprint and not by its place in a file, so logs may be renamed,
// joined, split and sent again. Its fingerprint is stored in the same batch as its counts.
package logs

import (
	"context"
	"time"

	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/server/internal/analytics/bots"
	"github.com/headcount/headcount/server/internal/analytics/pageviews"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// repeatStep is odd, so each repeat of a request has a fingerprint of its own.
const repeatStep = 0x9e3779b97f4b

// Outcome says what became of a chunk's hits. Known ones had been counted before.
type Outcome struct {
	Counted, Known, Bots int
}

// Counter counts chunks.
type Counter struct {
	store   store.Store
	traffic *pageviews.Traffic
}

// New returns a counter of the logs of all sites.
func New(keys store.Store, visits *pageviews.Traffic) *Counter {
	return &Counter{store: keys, traffic: visits}
}

// Count stores all that is new in a checked chunk, or none of it.
func (c *Counter) Count(ctx context.Context, site *sites.Site, chunk *Chunk) (Outcome, error) {
	for ctx.Err() == nil {
		counted, err := openLedger(ctx, c.store, site.ID)
		if err != nil {
			return Outcome{}, err
		}
		hits, outcome, err := sift(ctx, counted, chunk)
		if err != nil {
			return Outcome{}, err
		}
		batch := store.Batch{Swaps: counted.swaps()}
		if len(batch.Swaps) == 0 {
			return outcome, nil
		}
		if batch.Changes, err = c.traffic.Changes(ctx, site, nil, hits...); err != nil {
			return Outcome{}, err
		}
		receipts, err := c.store.Apply(ctx, batch)
		switch {
		case err != nil:
			return Outcome{}, err
		case len(receipts[0].Refusals) > 0:
			refusal := receipts[0].Refusals[0]
			return Outcome{}, &fault.Error{Code: refusal.Code, Message: refusal.Message}
		case receipts[0].Status == store.Applied:
			return outcome, nil
		}
	}
	return Outcome{}, ctx.Err()
}

// sift returns the hits to count, and enters them in the ledger.
func sift(ctx context.Context, counted *ledger, chunk *Chunk) (hits []pageviews.Hit, outcome Outcome, err error) {
	isNew := make([]bool, len(chunk.Hits))
	var people []int
	for i, hit := range chunk.Hits {
		// An empty user agent is one that was not logged. One that was not sent is "-".
		if agent := chunk.Texts[hit.Agent]; agent != "" && bots.Is(agent) {
			continue
		}
		people = append(people, i)
		if isNew[i], err = counted.enter(ctx, hit.Time, hit.Fingerprint+uint64(hit.Repeat)*repeatStep); err != nil {
			return nil, outcome, err
		}
	}
	if chunk.Opening != 0 && len(people) > 0 && people[0] == 0 {
		if isNew[0], err = enterOpening(ctx, counted, chunk, isNew[0], len(people) == 1 || isNew[people[1]]); err != nil {
			return nil, outcome, err
		}
	}
	for i, hit := range chunk.Hits {
		if !isNew[i] {
			continue
		}
		hits = append(hits, pageviews.Hit{
			Time: time.Unix(hit.Time, 0), URL: chunk.Texts[hit.URL], Referrer: chunk.Texts[hit.Referrer],
			Visitor: hll.Register{Index: hit.Register, Rank: hit.Rank},
		})
	}
	return hits, Outcome{Counted: len(hits), Known: len(people) - len(hits), Bots: len(chunk.Hits) - len(people)}, nil
}

// enterOpening reports whether a log's first request counts. A known one does if it has also
// started a log that went on differently.
func enterOpening(ctx context.Context, counted *ledger, chunk *Chunk, isNew, nextIsNew bool) (bool, error) {
	first := chunk.Hits[0]
	firstToOpen, err := counted.enter(ctx, first.Time, ^first.Fingerprint)
	if err != nil {
		return false, err
	}
	newPair, err := counted.enter(ctx, first.Time, ^first.Fingerprint+chunk.Opening)
	if isNew || firstToOpen || !newPair || !nextIsNew {
		return isNew, err
	}
	// It takes the place of a repeat, which is what it is when the two logs are joined.
	for repeat := uint64(1); !isNew && err == nil; repeat++ {
		isNew, err = counted.enter(ctx, first.Time, first.Fingerprint+repeat*repeatStep)
	}
	return isNew, err
}
