package sync

import (
	"context"
	"slices"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/analytics/ingest"
	"github.com/headcount/headcount/server/internal/fault"
)

// saltSweep is how long a quiet site's salt can outlive its day.
const saltSweep = 10 * time.Minute

func (s *session) sender(ctx context.Context) (ingest.Sender, error) {
	site, err := s.gateway.gate.MayVisit(ctx, s.caller)
	return ingest.Sender{Site: site, Address: s.caller.Address(), Device: s.peer.Device}, err
}

func ageOf(batch wire.Batch) time.Duration { return time.Duration(batch.AgeMillis) * time.Millisecond }

func (s *session) prepareVisit(ctx context.Context, batch wire.Batch, entry wire.Entry) (access.Visit, error) {
	from, err := s.sender(ctx)
	if err != nil {
		return access.Visit{}, err
	}
	if entry.Key == "" {
		return access.Visit{}, fault.New(wire.CodeInvalidKey, "a visit needs a URL as its key")
	}
	return s.gateway.desk.Prepare(ctx, from, entry, ageOf(batch))
}

// noteVisits tells the desk what became of the visits of a batch that was new.
func (s *session) noteVisits(ctx context.Context, applied step, refusals []wire.Refusal) {
	for i, entry := range applied.entries {
		if entry.Kind != wire.Visit {
			continue
		}
		if at, refused := slices.BinarySearchFunc(refusals, i, func(r wire.Refusal, entry int) int { return r.Entry - entry }); refused {
			s.gateway.desk.Refused(ctx, s.caller.Site(), refusals[at].Code, refusals[at].Message)
			continue
		}
		from, err := s.sender(ctx)
		if err == nil {
			err = s.gateway.desk.Counted(ctx, from, entry, ageOf(applied.frame.(wire.Batch)), !s.link.lasts())
		}
		s.gateway.overlook(err)
	}
}

// arrive has no answer. A caller who may not visit, such as a bot, is just not online.
func (s *session) arrive(ctx context.Context, here wire.Here) {
	from, err := s.sender(ctx)
	if err == nil && s.link.lasts() {
		s.lease, err = s.gateway.desk.Stay(ctx, from, here, s.lease)
	} else if err == nil {
		err = s.gateway.desk.Pass(ctx, from, here)
	}
	s.gateway.overlook(err)
}

// overlook takes an error that nobody waits for, and logs it if storage failed.
func (g *Gateway) overlook(err error) {
	if err != nil {
		_ = g.name(err)
	}
}

// locate gives each Here without a URL that of the message's last visit.
func locate(steps []step) error {
	var url string
	for _, step := range steps {
		for _, entry := range step.entries {
			if entry.Kind == wire.Visit {
				url = entry.Key
			}
		}
	}
	for i, step := range steps {
		if here, ok := step.frame.(wire.Here); ok && here.URL == "" {
			if url == "" {
				return fault.New(wire.CodeMalformed, "a Here needs a URL, or a visit in the same message")
			}
			steps[i].frame = wire.Here{Token: here.Token, URL: url}
		}
	}
	return nil
}
