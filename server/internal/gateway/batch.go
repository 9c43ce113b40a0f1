package gateway

import (
	"context"
	"fmt"
	"slices"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	retryOutOfOrderMillis = 100
	retryFailureMillis    = 1000
	// maxExplained is how many of an ack's refusals carry a message, which keeps acks small.
	maxExplained = 32
)

var opOfKind = map[wire.Kind]store.Op{
	wire.Raise: store.Raise, wire.SetBits: store.SetBits, wire.ClearBits: store.ClearBits, wire.Increment: store.Increment,
}

// apply stores batches in one commit and answers each of them.
func (s *session) apply(ctx context.Context, steps []step) error {
	scope := s.caller.Scope()
	batches := make([]store.Batch, len(steps))
	for i, step := range steps {
		batches[i] = storeBatch(scope, step.frame.(wire.Batch), step.entries)
	}
	receipts, err := s.commit(ctx, batches)
	if err != nil {
		named := s.gateway.name(err)
		if !named.Transient() {
			return named
		}
		for _, batch := range batches {
			s.link.send(retry(batch.Mark, named.Code, retryFailureMillis))
		}
		return nil
	}
	for i, receipt := range receipts {
		mark := batches[i].Mark
		if receipt.Status == store.OutOfOrder {
			s.link.send(retry(mark, wire.CodeOutOfOrder, retryOutOfOrderMillis))
			continue
		}
		refusals := slices.Clone(receipt.Refusals)
		for j := maxExplained; j < len(refusals); j++ {
			refusals[j].Message = ""
		}
		s.link.send(wire.Ack{Writer: mark.Writer, Sequence: mark.Sequence, Refusals: refusals})
	}
	return nil
}

func (s *session) commit(ctx context.Context, batches []store.Batch) ([]store.Receipt, error) {
	defer s.gateway.applies.Add(-1)
	if s.gateway.applies.Add(1) > s.gateway.limits.Applies {
		return nil, busy("too many writes are waiting")
	}
	return s.gateway.gate.Apply(ctx, s.caller, batches...)
}

func retry(mark *store.Mark, code wire.Code, afterMillis uint64) wire.Retry {
	return wire.Retry{Writer: mark.Writer, Sequence: mark.Sequence, AfterMillis: afterMillis, Code: code}
}

func storeBatch(scope string, frame wire.Batch, entries []wire.Entry) store.Batch {
	batch := store.Batch{
		Mark:    &store.Mark{Scope: scope, Writer: frame.Writer, Sequence: frame.Sequence, Settled: frame.Settled},
		Changes: make([]store.Change, 0, len(entries)),
	}
	for i, entry := range entries {
		switch op, known := opOfKind[entry.Kind]; {
		case frame.AgeMillis > wire.MaxAgeMillis:
			batch.Refusals = append(batch.Refusals, wire.Refusal{Entry: i, Code: wire.CodeTooOld, Message: "the batch is more than seven days old"})
		case !known:
			batch.Refusals = append(batch.Refusals, wire.Refusal{Entry: i, Code: wire.CodeUnsupported, Message: fmt.Sprintf("entry kind %d is unknown", entry.Kind)})
		default:
			batch.Changes = append(batch.Changes, store.Change{Op: op, Key: entry.Key, Registers: entry.Registers, Bits: entry.Bits, Amount: entry.Amount, Entry: i})
		}
	}
	return batch
}
