package replica

import (
	"cmp"
	"slices"

	"github.com/headcount/headcount/core/wire"
)

// batch is a sealed batch that is not yet acked.
type batch struct {
	sequence, ticket uint64
	// createdAt is the clock's time at sealing, which for an adopted batch can be negative.
	createdAt int64
	entries   []byte
	hasBits   bool
	// parsed is set once a follower has needed the entries.
	parsed []wire.Entry
	// visited is the URL, if Visit made the batch.
	visited string
	// sent says that it went out on this connection at sentAt, and has had no answer.
	sent   bool
	sentAt int64
}

func (b *batch) parse() []wire.Entry {
	if b.parsed == nil {
		b.parsed, _ = wire.ParseEntries(b.entries) // built or validated here
	}
	return b.parsed
}

// queue holds one writer's batches, by sequence.
type queue struct {
	writer     wire.Writer
	batches    []*batch
	bitBatches int
	// retryAt holds the whole queue back after a Retry.
	retryAt int64
	retries int
}

func (q *queue) find(sequence uint64) (index int, found bool) {
	return slices.BinarySearchFunc(q.batches, sequence, func(b *batch, sequence uint64) int {
		return cmp.Compare(b.sequence, sequence)
	})
}

// window returns the batches whose numbers the server can take now.
func (q *queue) window() []*batch {
	if len(q.batches) == 0 {
		return nil
	}
	end, _ := q.find(q.batches[0].sequence + wire.Window)
	return q.batches[:end]
}

func (r *Replica) queueOf(writer wire.Writer) *queue {
	for _, q := range r.queues {
		if q.writer == writer {
			return q
		}
	}
	return nil
}

// enqueue keeps tickets in order along a queue, so that Acked need only look at its first batch.
func (r *Replica) enqueue(q *queue, b *batch) {
	index, _ := q.find(b.sequence)
	r.ticket++
	b.ticket = r.ticket
	if index < len(q.batches) {
		b.ticket = q.batches[index].ticket
	}
	q.batches = slices.Insert(q.batches, index, b)
	r.updateTotals(q, b, 1)
}

func (r *Replica) updateTotals(q *queue, b *batch, sign int) {
	r.batches += sign
	r.bytes += sign * len(b.entries)
	if b.hasBits {
		q.bitBatches += sign
	}
}

// Full says whether writes fail with ErrBacklogFull.
func (r *Replica) Full() bool {
	return r.batches >= r.config.MaxBatches || r.bytes >= r.config.MaxBytes
}

// Backlog returns the number and the size of the batches that are not yet acked.
func (r *Replica) Backlog() (batches, bytes int) { return r.batches, r.bytes }

// Acked says whether every batch that a ticket from Seal covers has been acked.
func (r *Replica) Acked(ticket uint64) bool {
	for _, q := range r.queues {
		if len(q.batches) > 0 && q.batches[0].ticket <= ticket {
			return false
		}
	}
	return true
}

// offer calls take, in order, with each batch that the protocol allows now. If take returns false,
// the rest of that writer's batches are skipped.
func (r *Replica) offer(take func(*queue, *batch) bool) {
	// The server orders bit changes within a writer. Between writers, the replica has to.
	olderBits := false
	for _, q := range r.queues {
		for _, b := range q.window() {
			if b.hasBits && olderBits || !take(q, b) {
				break
			}
		}
		olderBits = olderBits || q.bitBatches > 0
	}
}

func (r *Replica) batchFrame(q *queue, b *batch) wire.Batch {
	return wire.Batch{
		Writer:    q.writer,
		Sequence:  b.sequence,
		Settled:   q.batches[0].sequence - 1,
		AgeMillis: uint64(r.clock - b.createdAt),
		Entries:   b.entries,
	}
}

// Beacon seals, and returns a POST body of at most limit bytes with the first unacked batches, or
// nil if none fits. Nobody reads its answer, so the batches stay until they are acked otherwise.
func (r *Replica) Beacon(now int64, limit int) []byte {
	r.Seal(now)
	m := message{limit: min(limit, wire.MaxMessage)}
	if !m.add(r.hello()) {
		return nil
	}
	r.offer(func(q *queue, b *batch) bool { return m.add(r.batchFrame(q, b)) })
	if m.frames == 1 {
		return nil
	}
	return m.bytes
}

func (r *Replica) settle(ack wire.Ack) {
	q := r.queueOf(ack.Writer)
	if q == nil {
		return
	}
	index, found := q.find(ack.Sequence)
	if !found {
		return
	}
	b := q.batches[index]
	if b.hasBits && slices.ContainsFunc(q.batches[:index], func(earlier *batch) bool { return earlier.hasBits }) {
		// Left alone in the queue or in storage, the earlier batch would show on top of this one's bits.
		r.postpone(wire.Retry{Writer: ack.Writer, Sequence: ack.Sequence, Code: wire.CodeOutOfOrder})
		return
	}
	r.reportEntries(b, ack)
	r.noteAck(b, ack)
	r.updateTotals(q, b, -1)
	// Shifting the front costs at most a window, however long the queue.
	copy(q.batches[1:], q.batches[:index])
	q.batches[0], q.batches, q.retries = nil, q.batches[1:], 0
	if len(q.batches) == 0 && q != r.own {
		r.queues = slices.DeleteFunc(r.queues, func(other *queue) bool { return other == q })
	}
	r.emit(Event{Kind: Settled, Writer: ack.Writer, Sequence: ack.Sequence})
}

func (r *Replica) reportEntries(b *batch, ack wire.Ack) {
	if len(ack.Refusals)+len(ack.Firsts) == 0 {
		return
	}
	entries := b.parse()
	for _, refusal := range ack.Refusals {
		event := Event{Kind: Refused, Writer: ack.Writer, Sequence: ack.Sequence, Ticket: b.ticket, Code: refusal.Code, Message: refusal.Message}
		if refusal.Entry < len(entries) {
			event.Key = entries[refusal.Entry].Key
		}
		r.emit(event)
	}
	for _, first := range ack.Firsts {
		if first >= len(entries) {
			continue
		}
		event := Event{Kind: First, Writer: ack.Writer, Sequence: ack.Sequence, Key: entries[first].Key}
		if entries[first].Kind == wire.Claim {
			id, _ := entries[first].Bits.Max()
			event.Count = int64(id)
		}
		r.emit(event)
	}
}

// maxRetryAfter keeps a mistaken server from silencing a writer for good.
const maxRetryAfter = 10 * 60_000

func (r *Replica) postpone(retry wire.Retry) {
	q := r.queueOf(retry.Writer)
	if q == nil {
		return
	}
	index, found := q.find(retry.Sequence)
	if !found {
		return
	}
	q.batches[index].sent = false
	if retry.Code == wire.CodeOutOfOrder {
		for _, earlier := range q.batches[:index] {
			earlier.sent = false
		}
	}
	// The Retries of one message count as one failure.
	earliest := r.clock + int64(min(retry.AfterMillis, maxRetryAfter))
	if q.retryAt <= earliest {
		q.retryAt = earliest + r.backoff(&q.retries)
	}
}
