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
	// retryTimeout is how long a request is retried before its caller gets errUnavailable.
	retryTimeout = time.Second
	retryBackoff = 25 * time.Millisecond
	// replicaTimeout is how long a write waits for its replicas.
	replicaTimeout = time.Second
)

var errUnavailable = fault.New(wire.CodeBusy, "the store's engine cannot be reached, or is busy")

// engine is the connection to one server or a Cluster. Every request to it is idempotent, and so can be
// retried.
type engine struct {
	single  *redis.Client
	cluster *redis.ClusterClient
	close   func() error
	log     *slog.Logger
	// replicas must have a write before it counts.
	replicas int
	// timeout is the longest wait for a reply, and for a place in a round.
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

func (r *request) gotNoReply() bool {
	_, refused := errors.AsType[redis.Error](r.err)
	return r.err != nil && !refused
}

func (r *request) isRetryable() bool {
	if r.err == nil || r.gotNoReply() {
		return r.err != nil
	}
	refusal, _ := errors.AsType[redis.Error](r.err)
	code, _, _ := strings.Cut(refusal.Error(), " ")
	return slices.Contains([]string{"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN", "BUSY", "NOSCRIPT", "NOREPLICAS"}, code)
}

// read runs requests, and returns the first error other than WRONGTYPE.
func (e *engine) read(ctx context.Context, requests ...*request) error {
	e.run(ctx, 0, requests)
	for _, r := range requests {
		if r.err != nil && !r.isWrongType() {
			return e.clientError(r.err)
		}
	}
	return nil
}

// write runs requests, each of which then has its own error.
func (e *engine) write(requests []*request) { e.run(context.Background(), e.replicas, requests) }

// run sends each node its requests in one pipeline, and all nodes at once.
func (e *engine) run(ctx context.Context, replicas int, requests []*request) {
	for attempt, deadline := 0, time.Now().Add(retryTimeout); len(requests) > 0; attempt++ {
		byNode, known := map[*redis.Client][]*request{}, sync.OnceValue(func() *sync.Map { return e.nodesByAddress(ctx) })
		for _, r := range requests {
			if node, err := e.nodeOf(ctx, r, known); err != nil {
				r.err = err
			} else {
				byNode[node] = append(byNode[node], r)
			}
		}
		var nodes sync.WaitGroup
		for node, nodeRequests := range byNode {
			nodes.Go(func() { e.sendPipeline(ctx, node, replicas, nodeRequests) })
		}
		nodes.Wait()
		requests = slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return !r.isRetryable() })
		if len(requests) == 0 || ctx.Err() != nil {
			return
		}
		if e.cluster != nil {
			e.cluster.ReloadState(ctx)
		}
		// A first attempt that was slow but answered still gets a second, as it may only have lacked its script.
		if time.Now().After(deadline) && (attempt > 0 || slices.ContainsFunc(requests, (*request).gotNoReply)) {
			return
		}
		time.Sleep(time.Duration(attempt) * retryBackoff)
	}
}

func (e *engine) sendPipeline(ctx context.Context, node *redis.Client, replicas int, requests []*request) {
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
		wait = pipeline.Do(ctx, "wait", replicas, replicaTimeout.Milliseconds())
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
		r.reply, r.err = sent[i].Result()
		if errors.Is(r.err, redis.Nil) {
			r.err = nil
		}
		r.err = cmp.Or(r.err, err)
	}
}

// clientError logs a failure, at most once a second, and returns an error that is safe to show to clients.
func (e *engine) clientError(err error) error {
	if now := time.Now().Unix(); e.lastLogged.Swap(now) != now && !errors.Is(err, context.Canceled) {
		e.log.Error("a request to the engine failed", "cause", err)
	}
	if redis.HasErrorPrefix(err, "OOM") {
		return fault.New(wire.CodeStorageFailed, "the store's engine is out of memory")
	}
	return errUnavailable
}
