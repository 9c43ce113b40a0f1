package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

const (
	// patience is how long a request is tried again before its caller is told to come back later.
	patience   = time.Second
	retryPause = 25 * time.Millisecond
	// replicaWait is how long a write waits for its replicas.
	replicaWait = time.Second
)

var errAway = fault.New(wire.CodeBusy, "the store's engine cannot be reached, or is busy")

// engine is one server or a Cluster. Every request to it may safely be made twice.
type engine struct {
	single  *redis.Client
	cluster *redis.ClusterClient
	close   func() error
	log     *slog.Logger
	// replicas must have a write before it counts.
	replicas int
	// timeout is the longest wait for an answer, and for a turn in a round.
	timeout time.Duration

	roundTrips, commands, lastLogged atomic.Int64
}

// request is a command, and the key that says where it goes.
type request struct {
	key       string
	arguments []any
	// source is the script that an EVALSHA names.
	source string
	reply  any
	// err is the last failure. A refusal of the command itself, such as WRONGTYPE, is final.
	err error
}

func command(name, key string, more ...any) *request {
	return &request{key: key, arguments: append([]any{name, key}, more...)}
}

type script struct{ source, hash string }

func newScript(source string) script { return script{source, redis.NewScript(source).Hash()} }

func (s script) call(keys []string, more ...any) *request {
	arguments := append(make([]any, 0, 3+len(keys)+len(more)), "evalsha", s.hash, len(keys))
	for _, key := range keys {
		arguments = append(arguments, key)
	}
	return &request{key: keys[0], arguments: append(arguments, more...), source: s.source}
}

// text is the reply if that is a string.
func (r *request) text() string {
	text, _ := r.reply.(string)
	return text
}

func (r *request) isWrongType() bool { return redis.HasErrorPrefix(r.err, "WRONGTYPE") }

func (r *request) isUnanswered() bool {
	_, refused := errors.AsType[redis.Error](r.err)
	return r.err != nil && !refused
}

func (r *request) isWorthRetrying() bool {
	if r.err == nil || r.isUnanswered() {
		return r.err != nil
	}
	refusal, _ := errors.AsType[redis.Error](r.err)
	code, _, _ := strings.Cut(refusal.Error(), " ")
	return slices.Contains([]string{"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN", "BUSY", "NOSCRIPT", "NOREPLICAS"}, code)
}

// read runs requests, and fails if any did, but for a key of the wrong type.
func (e *engine) read(ctx context.Context, requests ...*request) error {
	e.run(ctx, 0, requests)
	for _, r := range requests {
		if r.err != nil && !r.isWrongType() {
			return e.name(r.err)
		}
	}
	return nil
}

// write runs requests, each of which then has its own error.
func (e *engine) write(requests []*request) { e.run(context.Background(), e.replicas, requests) }

// run sends each node its requests in one pipeline, and all nodes at once.
func (e *engine) run(ctx context.Context, replicas int, requests []*request) {
	for attempt, deadline := 0, time.Now().Add(patience); len(requests) > 0; attempt++ {
		byNode, known := map[*redis.Client][]*request{}, sync.OnceValue(func() *sync.Map { return e.nodesByAddress(ctx) })
		for _, r := range requests {
			if node, err := e.nodeOf(ctx, r, known); err != nil {
				r.err = err
			} else {
				byNode[node] = append(byNode[node], r)
			}
		}
		var nodes sync.WaitGroup
		for node, own := range byNode {
			nodes.Go(func() { e.exchange(ctx, node, replicas, own) })
		}
		nodes.Wait()
		requests = slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return !r.isWorthRetrying() })
		if len(requests) == 0 || ctx.Err() != nil {
			return
		}
		if e.cluster != nil {
			e.cluster.ReloadState(ctx)
		}
		// A first attempt that was slow but answered still gets a second, as it may only have lacked its script.
		if time.Now().After(deadline) && (attempt > 0 || slices.ContainsFunc(requests, (*request).isUnanswered)) {
			return
		}
		time.Sleep(time.Duration(attempt) * retryPause)
	}
}

func (e *engine) exchange(ctx context.Context, node *redis.Client, replicas int, requests []*request) {
	pipeline, sent, loaded := node.Pipeline(), make([]*redis.Cmd, len(requests)), map[string]bool{}
	for i, r := range requests {
		if r.err != nil && r.source != "" && !loaded[r.source] {
			loaded[r.source] = true
			pipeline.ScriptLoad(ctx, r.source)
		}
		if redis.HasErrorPrefix(r.err, "ASK ") {
			pipeline.Do(ctx, "asking")
		}
		sent[i] = pipeline.Do(ctx, r.arguments...)
	}
	var wait *redis.Cmd
	if replicas > 0 {
		wait = pipeline.Do(ctx, "wait", replicas, replicaWait.Milliseconds())
	}
	e.roundTrips.Add(1)
	e.commands.Add(int64(pipeline.Len()))
	_, err := pipeline.Exec(ctx)
	if _, refused := errors.AsType[redis.Error](err); refused {
		err = nil // each command has its own
	}
	if wait != nil && err == nil {
		var reached int
		if reached, err = wait.Int(); err == nil && reached < replicas {
			err = fmt.Errorf("%s: only %d of %d replicas have the write", node.Options().Addr, reached, replicas)
		}
	}
	for i, r := range requests {
		if r.reply, r.err = sent[i].Result(); errors.Is(r.err, redis.Nil) {
			r.err = nil
		}
		r.err = cmp.Or(r.err, err)
	}
}

// name logs a failure, at most once a second, and returns what a caller may be told.
func (e *engine) name(err error) error {
	if now := time.Now().Unix(); e.lastLogged.Swap(now) != now && !errors.Is(err, context.Canceled) {
		e.log.Error("a request to the engine failed", "cause", err)
	}
	if redis.HasErrorPrefix(err, "OOM") {
		return fault.New(wire.CodeStorageFailed, "the store's engine is out of memory")
	}
	return errAway
}
