// Package redis is the store over Redis or Valkey, single or Cluster, which it calls the engine. The
// Headcount server keeps no state of its own.
//
// Keys keep their names, and hold native HLLs, bitmaps and integers. Concurrent writes are batched into
// rounds. A round reads its writers' marks, runs one script for each slot, and then updates the marks.
//
// A batch is atomic only within a slot. So the script stores the batch's results there under a dedupe key,
// and skips a batch whose dedupe key exists. A retry, through any server, thus completes an interrupted
// batch without applying any part twice. Dedupe keys expire soon after the mark records the batch.
package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	formatVersion = 1
	formatRecord  = "format"
)

var errClosed = fault.New(wire.CodeBusy, "the server is stopping")

// Options configure Open.
type Options struct {
	// URL is redis:// or rediss://. Its query may name more nodes with addr=, and with wait= the
	// number of replicas that must have a write before it is acked. read_timeout= is the longest wait for an answer.
	URL    string
	Logger *slog.Logger
}

// Store implements store.Store.
type Store struct {
	engine      *engine
	submissions chan *submission
	recordReads chan *recordRead
	stop        context.CancelFunc
	stopped     <-chan struct{}
	running     sync.WaitGroup
	obsolete    obsoleteKeys
}

var _ store.Store = (*Store)(nil)

// Open connects to an engine, and refuses one that could lose keys or has a newer format.
func Open(ctx context.Context, options Options) (*Store, error) {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	e, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.Background())
	s := &Store{engine: e, submissions: make(chan *submission), recordReads: make(chan *recordRead), stop: stop, stopped: running.Done()}
	s.running.Go(s.runRounds)
	s.running.Go(func() { s.serveRecordReads(running) })
	s.running.Go(s.expireDedupeKeys)
	if err := s.checkFormat(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) checkFormat(ctx context.Context) error {
	version := []byte(strconv.Itoa(formatVersion))
	// Reading first lets a server start while the engine takes no writes.
	found, err := s.record(ctx, formatRecord)
	if err == nil && found == nil {
		if _, err = s.Swap(ctx, store.Swap{Name: formatRecord, Value: version}); err == nil {
			found, err = s.record(ctx, formatRecord)
		}
	}
	if strings.HasPrefix(string(found), movingPrefix) {
		return errMoving
	} else if err == nil && string(found) != string(version) {
		return fmt.Errorf("the engine's data has format version %.20s, and this Headcount reads version %s: use a newer Headcount", found, version)
	}
	return err
}

// Traits implements store.Store.
func (*Store) Traits() store.Traits {
	return store.Traits{Shared: true, SplitsBatches: true, FlatBitmaps: true}
}

// Ready returns the reason why writes would fail now, if there is one.
func (s *Store) Ready(ctx context.Context) error { return s.engine.ready(ctx) }

// Figures are totals since Open.
type Figures struct{ RoundTrips, Commands int64 }

// Figures returns how much this server has sent to the engine.
func (s *Store) Figures() Figures {
	return Figures{s.engine.roundTrips.Load(), s.engine.commands.Load()}
}

// Close finishes pending writes and disconnects.
func (s *Store) Close() error {
	s.stop()
	s.running.Wait()
	return s.engine.close()
}
