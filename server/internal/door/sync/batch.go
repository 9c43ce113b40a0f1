package sync

import (
	"context"
	"math"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/analytics/ingest"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/observe/metrics"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	retryOutOfOrderMillis = 100
	retryFailureMillis    = 1000
	// maxExplained is how many of an ack's refusals carry a message, which keeps acks small.
	maxExplained = 32
	// longestMillis is the most that a time.Duration holds. A greater age would wrap round to a small one.
	longestMillis = uint64(math.MaxInt64 / time.Millisecond)
)

var opOfKind = map[wire.Kind]store.Op{
	wire.Raise: store.Raise, wire.SetBits: store.SetBits, wire.ClearBits: store.ClearBits, wire.Increment: store.Increment,
	wire.Claim: store.SetBits,
}

// apply stores batches, and answers each of them.
func (s *session) apply(ctx context.Context, steps []step) error {
	receipts, err := s.submit(ctx, steps)
	for i, receipt := range receipts {
		s.answer(steps[i].frame.(wire.Batch), receipt)
	}
	if err == nil {
		return nil
	}
	named := s.gateway.publicError(err)
	if !named.Transient() {
		return named
	}
	for _, step := range steps[len(receipts):] {
		s.link.send(s.retry(step.frame.(wire.Batch), named.Code, retryFailureMillis))
	}
	return nil
}

func (s *session) answer(frame wire.Batch, receipt store.Receipt) {
	if receipt.Status == store.OutOfOrder {
		s.link.send(s.retry(frame, wire.CodeOutOfOrder, retryOutOfOrderMillis))
		return
	}
	s.recordMetrics(receipt)
	ack := wire.Ack{Writer: frame.Writer, Sequence: frame.Sequence, Firsts: receipt.Memos}
	for i, refusal := range receipt.Refusals {
		ack.Refusals = append(ack.Refusals, wire.Refusal{Entry: refusal.Item, Code: refusal.Err.Code})
		if i < maxExplained {
			ack.Refusals[i].Message = refusal.Err.Message
		}
	}
	s.link.send(ack)
}

func (s *session) recordMetrics(receipt store.Receipt) {
	if receipt.Status != store.Applied {
		s.gateway.Metrics.Batch(metrics.Repeated)
		return
	}
	s.gateway.Metrics.Batch(metrics.Applied)
	for _, refusal := range receipt.Refusals {
		s.gateway.Metrics.Refused(metrics.Sync, refusal.Err.Code)
	}
}

func (s *session) submit(ctx context.Context, steps []step) ([]store.Receipt, error) {
	defer s.gateway.applies.Add(-1)
	if s.gateway.applies.Add(1) > s.gateway.limits.Applies {
		return nil, busy("too many writes are waiting")
	}
	batches := make([]access.Batch, len(steps))
	for i, step := range steps {
		batches[i] = s.batchOf(step.frame.(wire.Batch), step.entries)
	}
	return s.gateway.gate.Apply(ctx, s.caller, batches...)
}

// handleDone gives up when the store is busy or fails. The writer's mark then lasts its full time.
func (s *session) handleDone(ctx context.Context, frame wire.Done) {
	defer s.gateway.applies.Add(-1)
	if s.gateway.applies.Add(1) <= s.gateway.limits.Applies {
		s.gateway.logIfStorageFailed(s.gateway.gate.Done(ctx, s.caller, frame.Writer, frame.Sequence))
	}
}

func (s *session) retry(frame wire.Batch, code wire.Code, afterMillis uint64) wire.Retry {
	s.gateway.Metrics.Batch(metrics.Deferred)
	s.gateway.Metrics.Refused(metrics.Sync, code)
	return wire.Retry{Writer: frame.Writer, Sequence: frame.Sequence, AfterMillis: afterMillis, Code: code}
}

func (s *session) batchOf(frame wire.Batch, entries []wire.Entry) access.Batch {
	batch := access.Batch{
		Entries: make([]access.Entry, len(entries)),
		Mark:    &store.Mark{Writer: frame.Writer, Sequence: frame.Sequence, Settled: frame.Settled},
		Age:     time.Duration(min(frame.AgeMillis, longestMillis)) * time.Millisecond,
	}
	for i, entry := range entries {
		batch.Entries[i] = s.entryOf(entry)
	}
	return batch
}

func (s *session) entryOf(entry wire.Entry) access.Entry {
	if entry.Kind == wire.Visit {
		return access.Entry{Visit: &ingest.Visit{VisitValue: entry.Visit, URL: entry.Key, Beacon: !s.link.isPersistent()}}
	}
	op, known := opOfKind[entry.Kind]
	if !known {
		return access.Entry{Invalid: fault.New(wire.CodeUnsupported, "entry kind %d is unknown", entry.Kind)}
	}
	if site, event, ok := wire.ParseOwnKey(entry.Key); ok {
		return checkInOf(entry, access.CheckIn{Site: site, Event: event, Own: true})
	}
	if site, event, user, ok := wire.ParseUserKey(entry.Key); ok {
		return checkInOf(entry, access.CheckIn{Site: site, Event: event, User: user})
	}
	change := store.Change{Op: op, Key: entry.Key, Registers: entry.Registers, Bits: entry.Bits, Amount: entry.Amount}
	return access.Entry{Change: change, Claim: entry.Kind == wire.Claim}
}

// checkInOf reads an entry on a user's virtual key.
func checkInOf(entry wire.Entry, checkIn access.CheckIn) access.Entry {
	switch {
	case entry.Bits == nil:
		checkIn.Invalid = fault.New(wire.CodeWrongType, "key %.80q takes only bits", entry.Key)
	case entry.Kind == wire.Claim:
		checkIn.Invalid = fault.New(wire.CodeForbidden, "key %.80q cannot be claimed: set its bit to check in", entry.Key)
	case entry.Bits.Count() != 1 || !entry.Bits.Get(0):
		checkIn.Invalid = fault.New(wire.CodeForbidden, "key %.80q has only bit 0, which stands for the user", entry.Key)
	}
	checkIn.Undo = entry.Kind == wire.ClearBits
	return access.Entry{CheckIn: &checkIn}
}
