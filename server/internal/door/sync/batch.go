package sync

import (
	"context"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/observe/metrics"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	retryOutOfOrderMillis = 100
	retryFailureMillis    = 1000
	// maxExplained is how many of an ack's refusals carry a message, which keeps acks small.
	maxExplained = 32
)

var errTooOld = fault.New(wire.CodeTooOld, "the batch is more than seven days old")

var opOfKind = map[wire.Kind]store.Op{
	wire.Raise: store.Raise, wire.SetBits: store.SetBits, wire.ClearBits: store.ClearBits, wire.Increment: store.Increment,
}

// apply stores batches in one commit and answers each of them.
func (s *session) apply(ctx context.Context, steps []step) error {
	receipts, err := s.commit(ctx, steps)
	if err != nil {
		named := s.gateway.name(err)
		if !named.Transient() {
			return named
		}
		for _, step := range steps {
			s.link.send(s.retry(step.frame.(wire.Batch), named.Code, retryFailureMillis))
		}
		return nil
	}
	for i, receipt := range receipts {
		frame := steps[i].frame.(wire.Batch)
		if receipt.Status == store.OutOfOrder {
			s.link.send(s.retry(frame, wire.CodeOutOfOrder, retryOutOfOrderMillis))
			continue
		}
		s.meter(receipt)
		var refusals []wire.Refusal
		for _, refusal := range receipt.Refusals {
			refusals = append(refusals, wire.Refusal{Entry: refusal.Item, Code: refusal.Err.Code, Message: refusal.Err.Message})
		}
		if receipt.Status == store.Applied {
			s.noteVisits(ctx, steps[i], refusals)
		}
		for j := maxExplained; j < len(refusals); j++ {
			refusals[j].Message = ""
		}
		s.link.send(wire.Ack{Writer: frame.Writer, Sequence: frame.Sequence, Refusals: refusals, Firsts: receipt.Memos})
	}
	return nil
}

func (s *session) meter(receipt store.Receipt) {
	if receipt.Status != store.Applied {
		s.gateway.Meter.Batch(metrics.Repeated)
		return
	}
	s.gateway.Meter.Batch(metrics.Applied)
	for _, refusal := range receipt.Refusals {
		s.gateway.Meter.Refused(metrics.Sync, refusal.Err.Code)
	}
}

func (s *session) commit(ctx context.Context, steps []step) ([]store.Receipt, error) {
	defer s.gateway.applies.Add(-1)
	if s.gateway.applies.Add(1) > s.gateway.limits.Applies {
		return nil, busy("too many writes are waiting")
	}
	batches := make([]access.Batch, len(steps))
	for i, step := range steps {
		var err error
		if batches[i], err = s.batchOf(ctx, step.frame.(wire.Batch), step.entries); err != nil {
			return nil, err
		}
	}
	return s.gateway.gate.ApplyWithVisits(ctx, s.caller, batches)
}

func (s *session) retry(frame wire.Batch, code wire.Code, afterMillis uint64) wire.Retry {
	s.gateway.Meter.Batch(metrics.Deferred)
	s.gateway.Meter.Refused(metrics.Sync, code)
	return wire.Retry{Writer: frame.Writer, Sequence: frame.Sequence, AfterMillis: afterMillis, Code: code}
}

// batchOf fails only for a passing reason. An entry that can never be applied becomes a refusal.
func (s *session) batchOf(ctx context.Context, frame wire.Batch, entries []wire.Entry) (access.Batch, error) {
	batch := access.Batch{Batch: store.Batch{Mark: s.markOf(frame), Changes: make([]store.Change, 0, len(entries))}}
	pending := pendingCheckIns{}
	for i, entry := range entries {
		var err error
		switch op, known := opOfKind[entry.Kind]; {
		case frame.AgeMillis > wire.MaxAgeMillis:
			err = errTooOld
		case known && isUsersKey(entry.Key):
			checkIn := access.CheckIn{Entry: i}
			if checkIn.Changes, err = s.prepareCheckIn(ctx, frame, entry, i, pending); err == nil {
				batch.CheckIns = append(batch.CheckIns, checkIn)
			}
		case known:
			batch.Changes = append(batch.Changes, store.Change{Op: op, Key: entry.Key, Registers: entry.Registers, Bits: entry.Bits, Amount: entry.Amount, Item: i})
		case entry.Kind == wire.Visit:
			var visit access.Visit
			if visit, err = s.prepareVisit(ctx, frame, entry); err == nil {
				visit.Entry = i
				batch.Visits = append(batch.Visits, visit)
			}
		default:
			err = fault.New(wire.CodeUnsupported, "entry kind %d is unknown", entry.Kind)
		}
		if err != nil {
			named := fault.Of(err)
			if named.Transient() {
				return batch, err
			}
			batch.Refusals = append(batch.Refusals, store.Refusal{Item: i, Err: named})
		}
	}
	return batch, nil
}

func (s *session) markOf(frame wire.Batch) *store.Mark {
	return &store.Mark{Scope: s.caller.Scope(), Writer: frame.Writer, Sequence: frame.Sequence, Settled: frame.Settled}
}
