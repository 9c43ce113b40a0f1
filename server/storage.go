package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/observe/metrics"
	"github.com/headcount/headcount/server/internal/store"
	"github.com/headcount/headcount/server/internal/store/local"
	redisstore "github.com/headcount/headcount/server/internal/store/redis"
)

const (
	connectTime = 30 * time.Second
	// programSize is the part of the memory budget that Go's limit does not see.
	programSize = 24 << 20
)

// storage is a store, and what only some stores can do.
type storage struct {
	store.Store
	io.Closer
	// ready returns the reason why writes would fail now, if there is one.
	ready func(context.Context) error
	// failure returns the reason why only a restart can mend the store, if there is one.
	failure func() error
	backup  func(io.Writer) error
	// redis is what the Redis port serves. It is nil over an engine.
	redis *local.Store
	// engine is nil for the embedded store.
	engine *redisstore.Store
	// limitsMemory says that Go's memory limit is to be lifted on closing.
	limitsMemory bool
}

func openEmbedded(config Config, data string, memory int64, openFiles int, recorder *metrics.Recorder, log *slog.Logger) (*storage, error) {
	keys, err := local.Open(local.Options{
		Dir: filepath.Join(data, "store"), Memory: memory, OwnsProcess: config.Memory != 0, OpenFiles: openFiles,
		SyncInterval: config.SyncInterval, Logger: log, OnSync: recorder.Synced,
	})
	if err != nil {
		return nil, err
	}
	recorder.WatchStore(keys)
	return &storage{Store: keys, Closer: keys, ready: keys.Ready, failure: keys.Failure, backup: keys.Backup, redis: keys}, nil
}

func openEngine(config Config, recorder *metrics.Recorder, log *slog.Logger) (*storage, error) {
	switch {
	case config.AdminToken == "":
		return nil, errors.New("servers that share a store need the same admin token: set HEADCOUNT_ADMIN_TOKEN, or Config.AdminToken in Go")
	case config.RESP != "":
		return nil, errors.New("a server with --store has no Redis port: leave out --resp, and point Redis clients at the engine")
	case config.SyncInterval != 0:
		return nil, errors.New("--sync is for the embedded store: with --store, the engine's appendfsync decides")
	}
	ctx, cancel := context.WithTimeout(context.Background(), connectTime)
	defer cancel()
	keys, err := redisstore.Open(ctx, redisstore.Options{URL: config.Store, Logger: log})
	if err != nil {
		return nil, err
	}
	recorder.WatchEngine(keys)
	if config.Memory != 0 {
		debug.SetMemoryLimit(max(config.Memory-programSize, config.Memory/2))
	}
	// Whatever is wrong with an engine, restarting this server would not mend it.
	failure := func() error { return nil }
	return &storage{Store: keys, Closer: keys, ready: keys.Ready, failure: failure, engine: keys, limitsMemory: config.Memory != 0, backup: func(io.Writer) error {
		return fault.New(wire.CodeUnsupported, "a server with --store makes no backups: back up the engine instead")
	}}, nil
}

func (s *storage) close() error {
	if s.limitsMemory {
		debug.SetMemoryLimit(math.MaxInt64)
	}
	return s.Close()
}
