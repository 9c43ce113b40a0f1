package redis

import (
	"context"
	"slices"

	"github.com/headcount/headcount/server/internal/store"
)

// recordRead is one call of record.
type recordRead struct {
	name  string
	value []byte
	err   error
	done  chan struct{}
}

// Lookup implements store.Store.
func (s *Store) Lookup(ctx context.Context, names ...string) ([][]byte, error) {
	if len(names) != 1 {
		return s.records(ctx, names...)
	}
	value, err := s.record(ctx, names[0])
	return [][]byte{value}, err
}

// record reads one record. When a cached site or page expires, all its visitors ask at once, so
// the calls that arrive during one read share the next. None gets an answer from before it asked.
func (s *Store) record(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, s.engine.timeout)
	defer cancel()
	read := &recordRead{name: name, done: make(chan struct{})}
	if err := enqueue(ctx, s, s.recordReads, read); err != nil {
		return nil, err
	}
	select {
	case <-read.done:
		return read.value, read.err
	case <-ctx.Done():
		return nil, errUnavailable
	}
}

func (s *Store) serveRecordReads(ctx context.Context) {
	for {
		var gathered []*recordRead
		select {
		case first := <-s.recordReads:
			gathered = drainQueue(s.recordReads, first, maxPipeline, func(*recordRead) int { return 1 })
		case <-s.stopped:
			return
		}
		names := make([]string, len(gathered))
		for i, read := range gathered {
			names[i] = read.name
		}
		values, err := s.records(ctx, names...)
		for i, read := range gathered {
			read.value, read.err = values[i], err
			close(read.done)
		}
	}
}

func (s *Store) records(ctx context.Context, names ...string) ([][]byte, error) {
	values, groups := make([][]byte, len(names)), slices.Collect(slices.Chunk(names, maxPipeline))
	return values, s.each(ctx, len(groups), func(group int) *request {
		r := command("hmget", recordsKey)
		for _, name := range groups[group] {
			r.arguments = append(r.arguments, name)
		}
		return r
	}, func(group int, r *request) error {
		found, _ := r.reply.([]any)
		for i, value := range found {
			if text, ok := value.(string); ok {
				values[group*maxPipeline+i] = []byte(text)
			}
		}
		return r.err
	})
}

// Swap implements store.Store.
func (s *Store) Swap(ctx context.Context, swaps ...store.Swap) (swapped bool, err error) {
	receipts, err := s.Apply(ctx, store.Batch{Swaps: swaps})
	return err == nil && receipts[0].Status == store.Applied, err
}

// ScanRecords implements store.Store.
func (s *Store) ScanRecords(ctx context.Context, prefix, after string, limit int) (records []store.Record, err error) {
	for len(records) < limit {
		wanted := limit - len(records)
		names, err := s.recordNames(ctx, prefix, after, wanted)
		if err != nil {
			return nil, err
		}
		values, err := s.records(ctx, names...)
		for i, name := range names {
			after = name
			if values[i] != nil && name != formatRecord {
				records = append(records, store.Record{Name: name, Value: values[i]})
			}
		}
		if err != nil || len(names) < wanted {
			return records, err
		}
	}
	return records, nil
}

func (s *Store) recordNames(ctx context.Context, prefix, after string, limit int) (names []string, err error) {
	lower, upper := "["+prefix, "+"
	if after != "" && after >= prefix {
		lower = "(" + after
	}
	for end := len(prefix) - 1; end >= 0 && upper == "+"; end-- {
		if prefix[end] != 0xff {
			upper = "(" + prefix[:end] + string([]byte{prefix[end] + 1})
		}
	}
	r := command("zrangebylex", recordNamesKey, lower, upper, "limit", 0, limit)
	if err := s.engine.read(ctx, r); err != nil {
		return nil, err
	}
	found, _ := r.reply.([]any)
	for _, name := range found {
		text, _ := name.(string)
		names = append(names, text)
	}
	return names, r.err
}
