// Package replica is a sync client as a state machine. It owns the local values, the delta that
// is not yet sealed, the batches that are not yet acked, and every rule about what to send when.
// A host adds a clock, a transport and, if it likes, storage.
//
// After each write, request or network event, and whenever a wait runs out, the host calls Step
// until it says Wait, and then takes the Events.
//
// A sealed batch never changes and is kept until the server acks it. Every now is Unix time in
// milliseconds, and may jump either way. A Replica is not safe for concurrent use.
package replica

import (
	"errors"

	"github.com/headcount/headcount/core/wire"
)

// The errors of writes and requests. The call that returns one has changed nothing.
var (
	ErrInvalidKey      = errors.New("a key must have 1 to 1024 bytes")
	ErrTooManyKeys     = errors.New("too many keys")
	ErrBacklogFull     = errors.New("too many changes are waiting for the server")
	ErrOverflow        = errors.New("the increments add up to more than 64 bits hold")
	ErrForgotten       = errors.New("the handle's key was forgotten")
	ErrTooManyRequests = errors.New("too many queries, watches or followed keys are open")
)

// Transport says how a replica reaches the server.
type Transport uint8

const (
	// SocketOnly uses a websocket.
	SocketOnly Transport = iota
	// PostOnly uses POST requests, and polls for watches.
	PostOnly
	// SocketOrPost uses POST requests for as long as websockets do not get through.
	SocketOrPost
)

// Config sets up a Replica. A number that is zero stands for its default.
type Config struct {
	// Writer must be random, and never used before. It also seeds the jitter.
	Writer      wire.Writer
	Site, Token string
	Transport   Transport
	// Persist asks for a Sealed event for each batch.
	Persist bool
	// LingerMillis is how long changes gather before they are sealed, 100 by default. It stretches
	// up to 50 times as batches pile up.
	LingerMillis int64
	// MaxBatches and MaxBytes bound the unacked batches, by default to 10,000 and 16 MiB. Writes
	// fail from the seal that reaches either.
	MaxBatches, MaxBytes int
	// MaxKeys bounds the local values, and the keys with unsealed changes: 65,536 by default.
	MaxKeys int
}

// Replica is one writer's state.
type Replica struct {
	config Config
	random uint64
	// wall is the host's latest time. clock adds up its forward steps, and timers run on that.
	wall, clock int64

	sketches map[string]*HLL
	bitmaps  map[string]*Bitmap
	counters map[string]*counter
	// changed is in order of first change, since the first write to a key decides its type.
	changed []delta
	sealAt  int64

	// queues has the adopted writers, oldest first, and then own.
	queues         []*queue
	own            *queue
	sequence       uint64
	ticket         uint64
	batches, bytes int
	// doneAt is the sequence of the last Done.
	doneAt uint64

	requests    []*request
	lastRequest uint64
	unwatched   []uint64
	followers   map[string]*Follower
	lease       lease
	link        link
	events      []Event
}

// New returns a replica that holds nothing and is about to connect.
func New(config Config) *Replica {
	setDefault(&config.LingerMillis, 100)
	setDefault(&config.MaxBatches, 10_000)
	setDefault(&config.MaxBytes, 16<<20)
	setDefault(&config.MaxKeys, 1<<16)
	r := &Replica{
		config:    config,
		wall:      never,
		sketches:  map[string]*HLL{},
		bitmaps:   map[string]*Bitmap{},
		counters:  map[string]*counter{},
		followers: map[string]*Follower{},
		sealAt:    never,
		own:       &queue{writer: config.Writer},
		link:      link{post: config.Transport == PostOnly, socketBackoff: firstSocketBackoff},
	}
	r.queues = []*queue{r.own}
	for _, b := range config.Writer {
		r.random = r.random*257 + uint64(b)
	}
	return r
}

func setDefault[T int | int64](value *T, fallback T) {
	if *value <= 0 {
		*value = fallback
	}
}

// EventKind says what an Event reports, and so which of its fields are set.
type EventKind uint8

const (
	// Sealed asks the host to store Record under Writer and Sequence.
	Sealed EventKind = iota + 1
	// Settled says that the batch with Writer and Sequence was acked, so its record can go.
	Settled
	// Refused says that the change to Key, in the batch with Writer and Sequence, was dropped for
	// good, with Code and Message. Ticket is the lowest of the tickets that cover the change.
	Refused
	// Counted answers Request with Count. It ends a query; a watch goes on.
	Counted
	// RequestFailed ends Request with Code and Message.
	RequestFailed
	// Online says that the server has accepted the credentials.
	Online
	// Offline says that a connection or an attempt at one has ended. Code and Message are set if the
	// server gave a reason. The replica tries again by itself.
	Offline
	// Failed says that the server turned the replica away, with Code and Message. The replica keeps
	// its batches and requests, and stays away until Resume.
	Failed
	// First says that the check-in to Key, in the batch with Writer and Sequence, was its day's first, or
	// that the claim there won. For a claim, Count is the bit's id.
	First
	// Updated says that the follower with Request and Key has a value from the server, and a new Record.
	Updated
	// Changed says that its view may have changed. It comes only once until the host calls Changes.
	Changed
	// Deferred says that the server keeps putting off the follower with Request and Key, with Code and
	// Message. It comes once until the next answer. The replica tries again by itself.
	Deferred
)

// Event is something that the host should act on or pass to its user.
type Event struct {
	Kind     EventKind
	Writer   wire.Writer
	Sequence uint64
	Record   []byte
	Ticket   uint64
	Key      string
	Request  uint64
	Count    int64
	Code     wire.Code
	Message  string
}

// Events returns what has happened since it was last called, in order.
func (r *Replica) Events() []Event {
	events := r.events
	r.events = nil
	return events
}

func (r *Replica) emit(event Event) { r.events = append(r.events, event) }

const (
	never = 1 << 62

	firstBackoff = 250
	maxBackoff   = 15_000
)

func (r *Replica) advance(now int64) {
	if now > r.wall {
		r.clock += now - r.wall
	}
	r.wall = now
}

// backoff counts a failure, and returns a random wait of up to a limit that doubles with each.
func (r *Replica) backoff(failures *int) int64 {
	limit := min(uint64(firstBackoff)<<min(*failures, 16), maxBackoff)
	*failures++
	return r.jitter(limit)
}

// jitter returns a random wait from 1 to limit.
func (r *Replica) jitter(limit uint64) int64 {
	// A 64-bit linear congruential generator, whose high bits are good enough for jitter.
	r.random = r.random*6364136223846793005 + 1442695040888963407
	return 1 + int64((r.random>>33)%limit)
}
