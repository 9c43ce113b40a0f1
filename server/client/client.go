// Package client writes to and reads from a Headcount server over one websocket.
//
// Writes change a local sketch or bitmap and return at once. In the background the client sends
// what changed, reconnects, and sends again whatever was not acked; the server applies each change
// once. Unacked changes live only in memory, so call Flush before Close.
//
// A Client and its handles are safe for concurrent use.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headcount/headcount/core/replica"
	"github.com/headcount/headcount/core/wire"
)

// Config says where to connect, and as whom.
type Config struct {
	// Server is the base URL, such as http://127.0.0.1:8080.
	Server string
	Token  string
	// Site, with a Token, is the site of check-ins. With an Origin and no Token, it makes the client
	// an anonymous page of that site.
	Site, Origin string
	// Timeout is how long a call waits on a server that acks and answers nothing, 30 s by default.
	Timeout time.Duration
	// MaxKeys bounds the HLLs and bitmaps held locally, 65,536 by default. See Client.Forget.
	MaxKeys int
	// Dialer, if set, makes the TCP connections, for instance from a chosen local address.
	Dialer *net.Dialer
	// OnError, if set, hears of refusals and lost connections, one at a time, on a goroutine of its
	// own. It misses those that come while 256 are waiting for it.
	OnError func(error)
}

const (
	defaultTimeout = 30 * time.Second
	// lingerMillis bounds a hot key's traffic to ten deltas, or about 60 kB, a second.
	lingerMillis = 100
	errorQueue   = 256
)

// Client is a connection to a server that mends itself.
type Client struct {
	config Config
	base   *url.URL
	http   *http.Client
	// open ends at Close, and stopped is closed once the socket is.
	open    context.Context
	end     context.CancelFunc
	stopped chan struct{}
	wake    chan struct{}
	errors  chan error

	sent, received atomic.Uint64

	mu      sync.Mutex
	replica *replica.Replica
	socket  *socket
	online  bool
	// failure ends the client for good. outage is why the last connection ended.
	failure, outage error
	// news is closed and replaced after events. progress counts the acks among them.
	news     chan struct{}
	progress uint64
	requests map[uint64]*request
	flushes  map[*flush]struct{}
	// followers are by the replica's request.
	followers map[uint64][]*Follower
	// refusals are those that no Flush has reported yet.
	refusals []error
	// checkIns are the waiting calls, claims too, by sequence. unclaimed has the keys of first check-ins that no call heard of.
	checkIns  map[uint64]*checkIn
	unclaimed map[string]bool
}

// Dial connects to a server. It fails, with no second try, if the server cannot be reached or
// turns the credentials down. ctx bounds only the dialling.
func Dial(ctx context.Context, config Config) (*Client, error) {
	base, err := url.Parse(config.Server)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("the server must be a URL such as http://127.0.0.1:8080, not %q", config.Server)
	}
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.Dialer = cmp.Or(config.Dialer, new(net.Dialer))
	var writer wire.Writer
	_, _ = rand.Read(writer[:]) // documented never to fail
	c := &Client{
		config: config,
		base:   base,
		http: &http.Client{Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ResponseHeaderTimeout: config.Timeout, IdleConnTimeout: time.Minute,
			DialContext: config.Dialer.DialContext, ForceAttemptHTTP2: true,
		}},
		stopped:   make(chan struct{}),
		wake:      make(chan struct{}, 1),
		errors:    make(chan error, errorQueue),
		news:      make(chan struct{}),
		requests:  map[uint64]*request{},
		followers: map[uint64][]*Follower{},
		flushes:   map[*flush]struct{}{},
		checkIns:  map[uint64]*checkIn{},
		unclaimed: map[string]bool{},
		replica: replica.New(replica.Config{
			Writer: writer, Site: config.Site, Token: config.Token, LingerMillis: lingerMillis, MaxKeys: config.MaxKeys,
		}),
	}
	c.open, c.end = context.WithCancel(context.Background())
	go c.run()

	c.mu.Lock()
	err = c.await(ctx, func() bool { return c.online || c.outage != nil })
	if err == nil && !c.online {
		err = cmp.Or(c.failure, c.unreachable())
	}
	c.mu.Unlock()
	if err != nil {
		_ = c.Close() // nothing was written
		return nil, err
	}
	if config.OnError != nil {
		go c.reportErrors()
	}
	return c, nil
}

// Close disconnects at once, and fails the calls in progress. It returns ErrUnflushed if it had
// to drop changes that the server has not acked.
func (c *Client) Close() error {
	c.mu.Lock()
	batches, _ := c.replica.Backlog()
	unflushed := c.open.Err() == nil && batches+c.replica.Unsealed() > 0
	done, socket := c.replica.Done(true), c.socket
	c.fail(ErrClosed)
	c.mu.Unlock()
	if done.Kind == replica.Send {
		giveUp := time.AfterFunc(farewellTimeout, c.end)
		socket.write(done.Message)
		giveUp.Stop()
	}
	c.end()
	<-c.stopped
	c.http.CloseIdleConnections()
	if unflushed {
		return ErrUnflushed
	}
	return nil
}

// Stats describes a client's traffic and backlog.
type Stats struct {
	// BytesSent and BytesReceived count all that crossed the client's websockets, with handshakes,
	// framing and TLS.
	BytesSent, BytesReceived uint64
	// UnackedBatches is the number of batches that the server has yet to ack.
	UnackedBatches int
	Online         bool
}

// Stats returns the figures since Dial.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	batches, _ := c.replica.Backlog()
	return Stats{BytesSent: c.sent.Load(), BytesReceived: c.received.Load(), UnackedBatches: batches, Online: c.online}
}

// await waits until done, with mu held on entry, on return and around each call of done.
func (c *Client) await(ctx context.Context, done func() bool) error {
	deadline := time.NewTimer(c.config.Timeout)
	defer deadline.Stop()
	for !done() {
		if c.failure != nil {
			return c.failure
		}
		news, progress, expired := c.news, c.progress, false
		c.mu.Unlock()
		select {
		case <-news:
		case <-ctx.Done():
		case <-deadline.C:
			expired = true
		}
		c.mu.Lock()
		switch {
		case done():
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case c.progress != progress:
			deadline.Reset(c.config.Timeout)
		case expired:
			return fmt.Errorf("gave up after %v: %w", c.config.Timeout, c.unreachable())
		}
	}
	return nil
}

func (c *Client) unreachable() error {
	if c.outage == nil {
		return fmt.Errorf("%w at %s: it is busy or does not answer", ErrUnreachable, c.base.Redacted())
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base.Redacted(), c.outage)
}

func now() int64 { return time.Now().UnixMilli() }
