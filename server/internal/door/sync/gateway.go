// Package sync is the door for the sync protocol, over websockets and over POST.
//
// A message is decoded and validated whole before any of it is applied. A batch is acked only
// once the store has it. Connections, bytes in flight, watches, followed values and queued answers are
// all bounded.
package sync

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/analytics/figures"
	"github.com/headcount/headcount/server/internal/analytics/ingest"
	"github.com/headcount/headcount/server/internal/door/usage"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/observe/metrics"
	onlineusers "github.com/headcount/headcount/server/internal/online/users"
	"github.com/headcount/headcount/server/internal/store"
)

// Limits bound what peers can cost the server.
type Limits struct {
	// Handshakes are connections that have not yet said Hello.
	Handshakes  usage.Limit
	Connections usage.Limit
	// Watches counts followers too.
	Watches     usage.Limit
	WatchedKeys int
	// PageBytes and TokenBytes bound the large messages being handled, apart so that anonymous
	// pages cannot starve backends.
	PageBytes  usage.Limit
	TokenBytes usage.Limit
	// FollowedBytes bounds the followed values that are kept, and SendingBytes those on their way to
	// clients. Pages have each, and so do token holders.
	FollowedBytes usage.Limit
	SendingBytes  usage.Limit
	// UpdateBytes is how much of followed values an address may be sent in a bandwidthWindow.
	UpdateBytes int
	// FollowersPerTick is about how many followers of one key are updated in a FollowInterval.
	FollowersPerTick int
	// Applies is how many messages may wait on the store at once.
	Applies int64
	// PageSockets, unless 0, is the number of connections past which only token holders keep a websocket.
	PageSockets int

	HelloTimeout   time.Duration
	PingInterval   time.Duration
	IdleTimeout    time.Duration
	WriteTimeout   time.Duration
	PollInterval   time.Duration
	FollowInterval time.Duration
}

// LimitsFor returns the limits that docs/reference/limits.md states, for a process's memory budget.
func LimitsFor(memory int64) Limits {
	share := func(bytesEach int64, perAddress int) usage.Limit {
		total := int(memory / bytesEach)
		return usage.Limit{Total: total, PerAddress: min(perAddress, total/4)}
	}
	return Limits{
		Handshakes:       share(32<<10, 2_000),
		Connections:      share(16<<10, 2_000),
		Watches:          share(1<<10, 20_000),
		WatchedKeys:      int(memory / (4 << 10)),
		PageBytes:        usage.Limit{Total: int(memory / 16), PerAddress: int(memory / 128)},
		TokenBytes:       usage.Limit{Total: int(memory / 8)},
		FollowedBytes:    usage.Limit{Total: int(memory / 16), PerAddress: int(memory / 64)},
		SendingBytes:     usage.Limit{Total: int(memory / 32), PerAddress: int(memory / 128)},
		UpdateBytes:      32 << 20,
		FollowersPerTick: 500 * runtime.GOMAXPROCS(0),
		Applies:          memory / (32 << 10),
		HelloTimeout:     10 * time.Second,
		PingInterval:     25 * time.Second,
		IdleTimeout:      55 * time.Second, // with room to spare, a dead link is offline within a minute
		WriteTimeout:     10 * time.Second,
		PollInterval:     250 * time.Millisecond,
		FollowInterval:   200 * time.Millisecond, // leaves 100 of the 300 ms in which a change should arrive
	}
}

// WithinDescriptors lowers the limits per address to a quarter of the sockets that the process can keep open,
// and keeps an eighth of them for token holders.
func (l Limits) WithinDescriptors(sockets int) Limits {
	l.Handshakes.PerAddress = min(l.Handshakes.PerAddress, sockets/4)
	l.Connections.PerAddress = min(l.Connections.PerAddress, sockets/4)
	l.PageSockets = sockets - sockets/8
	return l
}

// pingGroups spreads the pings over their interval.
const pingGroups = 25

// Gateway serves sync connections.
type Gateway struct {
	// Metrics may be set before the first connection.
	Metrics *metrics.Recorder

	gate     *access.Gate
	store    store.Keys
	visits   *ingest.Receiver
	figures  *figures.Source
	online   *onlineusers.Tracker
	log      *slog.Logger
	limits   Limits
	upgrader websocket.Upgrader
	hub      *hub
	follows  *followHub

	handshakes, connections, pageBytes, tokenBytes *usage.Counter
	applies                                        atomic.Int64
	lastLogged                                     atomic.Int64

	mu      sync.Mutex
	sockets [pingGroups]map[*socket]struct{}
	opened  int
	closed  bool

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New starts a gateway, which runs until Close.
func New(gate *access.Gate, features access.Features, log *slog.Logger, limits Limits) *Gateway {
	ctx, stop := context.WithCancel(context.Background())
	g := &Gateway{
		gate: gate, store: features.Store, visits: features.Visits, figures: features.Figures, online: features.OnlineUsers,
		log: log, limits: limits, stop: stop,
		upgrader:    newUpgrader(limits),
		handshakes:  usage.New(limits.Handshakes),
		connections: usage.New(limits.Connections),
		pageBytes:   usage.New(limits.PageBytes),
		tokenBytes:  usage.New(limits.TokenBytes),
	}
	g.hub, g.follows = newHub(g), newFollowHub(ctx, g, features.Store)
	for i := range g.sockets {
		g.sockets[i] = map[*socket]struct{}{}
	}
	g.every(ctx, limits.PollInterval, func() { g.hub.poll(ctx) })
	g.running.Go(func() { g.follows.run(ctx) })
	tick := 0
	g.every(ctx, limits.PingInterval/pingGroups, func() {
		tick++
		g.ping(tick % pingGroups)
	})
	return g
}

// Close lets each socket finish its message, closes it as going away, and waits for that.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	for _, group := range g.sockets {
		for s := range group {
			s.interrupt(errGoingAway)
		}
	}
	g.mu.Unlock()
	g.stop()
	g.running.Wait()
}

func (g *Gateway) every(ctx context.Context, interval time.Duration, work func()) {
	g.running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				// A panic is logged, and the next tick starts afresh.
				_ = g.recoverPanic(func() error { work(); return nil })
			case <-ctx.Done():
				return
			}
		}
	})
}

func (g *Gateway) ping(group int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for s := range g.sockets[group] {
		s.ping()
	}
}

// register reports whether the gateway still takes sockets.
func (g *Gateway) register(s *socket) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	g.opened++
	s.group = uint8(g.opened % pingGroups)
	g.sockets[s.group][s] = struct{}{}
	g.running.Add(1)
	return true
}

// Sockets returns how many websockets are open.
func (g *Gateway) Sockets() (open int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, group := range g.sockets {
		open += len(group)
	}
	return open
}

func (g *Gateway) unregister(s *socket) {
	g.mu.Lock()
	delete(g.sockets[s.group], s)
	g.mu.Unlock()
	g.running.Done()
}

// recoverPanic turns a panic into the failure of one connection: net/http recovers only its own goroutines.
func (g *Gateway) recoverPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			g.log.Error("panic in a sync connection", "cause", cause, "stack", string(debug.Stack()))
			err = busy("the server failed to handle the message")
		}
	}()
	return work()
}

// publicError is fault.Of, and logs the cause that it hides.
func (g *Gateway) publicError(err error) *fault.Error {
	named := fault.Of(err)
	if named.Code == wire.CodeStorageFailed {
		g.logFailure(err)
	}
	return named
}

// logFailure writes at most a line a second, because every client will retry.
func (g *Gateway) logFailure(err error) {
	if now := time.Now().Unix(); g.lastLogged.Swap(now) != now {
		g.log.Error("storage failed", "error", err)
	}
}

func busy(message string) *fault.Error { return fault.New(wire.CodeBusy, "%s", message) }

// refusal counts a failure, and returns the frame that tells of it.
func (g *Gateway) refusal(request uint64, named *fault.Error) wire.Error {
	g.Metrics.Refused(metrics.Sync, named.Code)
	return wire.Error{Request: request, Transient: named.Transient(), Code: named.Code, Message: named.Message}
}

// logIfStorageFailed takes an error that nobody waits for, and logs it if storage failed.
func (g *Gateway) logIfStorageFailed(err error) {
	if err != nil {
		_ = g.publicError(err)
	}
}
