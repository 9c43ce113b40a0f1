// Package exchange lets the servers on one engine tell each other what they hold in memory.
//
// Each server publishes a snapshot of each topic, which expires unless it is renewed. One round trip
// a second sends those that changed, renews the rest, and fetches the other servers' that changed.
package exchange

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"time"

	redisstore "github.com/headcount/headcount/server/internal/store/redis"
)

const (
	// snapshotTTL is how long a snapshot outlives a server that crashed.
	snapshotTTL = 8 * time.Second
	interval    = time.Second
	// timeout keeps a silent engine from holding up a stop.
	timeout = 3 * time.Second
)

// Topic is one kind of snapshot. Its functions are called by one goroutine at a time.
type Topic struct {
	Name string
	// KeepOnStop leaves the last snapshot to expire at a clean stop, instead of withdrawing it.
	KeepOnStop bool
	// Capture returns this server's snapshot, or nil if the last still holds.
	Capture func(secret string) *Writer
	// Merge is called when the round differs from the last.
	Merge func(Round)
}

// Round is what the other servers say about a topic.
type Round struct {
	// Secret is shared by all servers, and replaced every hour.
	Secret string
	// IsLeader is true on the one server that has run longest, while it reaches the engine.
	IsLeader bool

	others     map[string]redisstore.Snapshot
	unreadable func(error)
}

// Parse reads each other server's snapshot, and leaves out any that cannot be read.
func Parse[T any](round Round, read func(*Reader) T) (byServer map[string]T) {
	byServer = map[string]T{}
	for server, snapshot := range round.others {
		if value, err := Read(snapshot.Data, read); err != nil {
			round.unreadable(err)
		} else {
			byServer[server] = value
		}
	}
	return byServer
}

type topic struct {
	Topic
	own redisstore.Snapshot
	// published says that the engine has this edition of own.
	published bool
	last      Round
}

// Exchange publishes one server's snapshots, and fetches the others'.
type Exchange struct {
	engine *redisstore.Store
	log    *slog.Logger
	// server sorts by the time of the start.
	server string
	topics []*topic
	secret string

	reached, warned time.Time
}

// Join makes the first exchange, so that a server knows of the others before it answers anyone.
func Join(ctx context.Context, engine *redisstore.Store, log *slog.Logger, topics ...Topic) *Exchange {
	e := &Exchange{engine: engine, log: log, server: fmt.Sprintf("%011x%.8s", time.Now().UnixMilli(), rand.Text())}
	for _, t := range topics {
		e.topics = append(e.topics, &topic{Topic: t, own: redisstore.Snapshot{Name: t.Name + "/" + e.server}})
	}
	e.exchangeOnce(ctx)
	return e
}

// Run exchanges until ctx ends, and then withdraws.
func (e *Exchange) Run(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	// An exchange that was cut short could reach the engine after the withdrawal.
	lasting := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			e.exchangeOnce(lasting)
		case <-ctx.Done():
		}
	}
	own := e.capture()
	for i, t := range e.topics {
		if !t.KeepOnStop {
			own[i] = redisstore.Snapshot{Name: t.own.Name}
		}
	}
	if _, _, err := e.send(lasting, own); err != nil {
		e.log.Warn("this server's presence is left to expire", "cause", err)
	}
}

func (e *Exchange) capture() (own []redisstore.Snapshot) {
	for _, t := range e.topics {
		if fresh := t.Capture(e.secret); fresh != nil {
			t.own.Data, t.published = fresh.data, false
			t.own.Edition++
		}
		next := t.own
		if len(next.Data) > redisstore.MaxTopicSize {
			next = redisstore.Snapshot{Name: next.Name}
		} else if t.published {
			next.Data = nil
		}
		own = append(own, next)
	}
	return own
}

func (e *Exchange) send(ctx context.Context, own []redisstore.Snapshot) (live []redisstore.Snapshot, secret string, err error) {
	known := map[string]uint64{}
	for _, t := range e.topics {
		for _, snapshot := range t.last.others {
			known[snapshot.Name] = snapshot.Edition
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return e.engine.ExchangeSnapshots(ctx, snapshotTTL, own, known)
}

func (e *Exchange) exchangeOnce(ctx context.Context) {
	live, secret, err := e.send(ctx, e.capture())
	if err == nil {
		e.reached, e.secret = time.Now(), secret
	} else if time.Since(e.reached) < snapshotTTL {
		return // the store has logged it, and what the others last said holds for now
	}
	for _, t := range e.topics {
		offered := err == nil && t.own.Edition > 0 && !t.published
		e.deliver(t, live)
		if offered && !t.published {
			e.warn("other servers do not see who is online here", fmt.Errorf("the engine holds at most %d snapshots, and %d bytes of %s, of which this server has %d",
				redisstore.MaxSnapshots, redisstore.MaxTopicSize, t.Name, len(t.own.Data)))
		}
	}
}

func (e *Exchange) deliver(t *topic, live []redisstore.Snapshot) {
	round := Round{Secret: e.secret, others: map[string]redisstore.Snapshot{}, unreadable: func(err error) {
		e.warn("another server's snapshot is left out", fmt.Errorf("%s: %w", t.Name, err))
	}}
	oldest := true
	t.published = false
	for _, snapshot := range live {
		switch server, ours := strings.CutPrefix(snapshot.Name, t.Name+"/"); {
		case !ours:
		case server == e.server:
			t.published = true
		default:
			if before := t.last.others[server]; before.Edition == snapshot.Edition {
				snapshot = before
			}
			round.others[server], oldest = snapshot, oldest && e.server < server
		}
	}
	round.IsLeader = oldest && t.published
	same := maps.EqualFunc(round.others, t.last.others, func(a, b redisstore.Snapshot) bool { return a.Edition == b.Edition })
	if !same || round.IsLeader != t.last.IsLeader || round.Secret != t.last.Secret {
		t.Merge(round)
	}
	t.last = round
}

// warn logs at most once a minute.
func (e *Exchange) warn(message string, cause error) {
	if time.Since(e.warned) > time.Minute {
		e.warned = time.Now()
		e.log.Warn(message, "cause", cause)
	}
}
