// Package connlimit bounds what HTTP connections cost before a handler sees their requests: their
// number, and the memory of their headers.
//
// A connection holds a place from when it is accepted until it closes or becomes a websocket. When
// all places are taken, the one that has waited longest for a request makes room.
package connlimit

import (
	"container/list"
	"crypto/tls"
	"math"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/headcount/headcount/server/internal/access"
	"github.com/headcount/headcount/server/internal/door/usage"
)

// MaxHeaderBytes is for http.Server.
const MaxHeaderBytes = 128 << 10

// Porch is a listener. Its Track must be the ConnState of the server that it feeds.
type Porch struct {
	net.Listener
	proxies access.Proxies
	// encrypted says that TLS is laid over the connections, so that no answer can be written here.
	encrypted       bool
	capacity        int
	places, headers *usage.Tally

	mu sync.Mutex
	// waiting has the connections with no whole request, the longest waiting first.
	waiting list.List
}

// New takes a TCP listener over. Its limits follow from the process's memory budget.
func New(listener net.Listener, memory int64, proxies access.Proxies, encrypted bool) *Porch {
	capacity := int(memory / (64 << 10))
	return &Porch{
		Listener: listener, proxies: proxies, encrypted: encrypted, capacity: capacity,
		places:  usage.New(usage.Share{Total: math.MaxInt, PerAddress: capacity / 4}),
		headers: usage.New(usage.Share{Total: int(memory / 16), PerAddress: int(memory / 64)}),
	}
}

// Accept returns the next connection that there is a place for, and turns the others away.
func (p *Porch) Accept() (net.Conn, error) {
	for {
		accepted, err := p.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{TCPConn: accepted.(*net.TCPConn), porch: p}
		c.header = usage.Allowance{Tally: p.headers, Address: p.addressOf(accepted)}
		if p.admit(c) {
			return c, nil
		}
		c.turnAway(crowded)
	}
}

func (p *Porch) addressOf(accepted net.Conn) netip.Addr {
	if p.proxies.Contain(accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")) {
		return netip.Addr{}
	}
	return access.PeerAt(accepted.RemoteAddr()).Address
}

func (p *Porch) admit(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.placed = p.places.Take(c.header.Address, 1, 0); !c.placed || p.places.Total() <= p.capacity {
		return c.placed
	}
	leaving := c
	if first := p.waiting.Front(); first != nil {
		leaving = first.Value.(*conn)
		// Close would wait for the connection's reader, which may be waiting for the lock.
		go func() { _ = leaving.Close() }()
	}
	p.move(leaving, http.StateClosed)
	return c.placed
}

// Track follows a connection from state to state.
func (p *Porch) Track(tracked net.Conn, state http.ConnState) {
	if secured, ok := tracked.(*tls.Conn); ok {
		tracked = secured.NetConn()
	}
	if c, ok := tracked.(*conn); ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.move(c, state)
	}
}

func (p *Porch) move(c *conn, state http.ConnState) {
	if !c.placed {
		return
	}
	if turn := c.turn.Swap(nil); turn != nil {
		p.waiting.Remove(turn)
	}
	if state == http.StateActive {
		return // its headers stay in memory until it is answered
	}
	c.header.Release()
	if state == http.StateNew || state == http.StateIdle {
		c.turn.Store(p.waiting.PushBack(c))
		return
	}
	c.placed = false
	p.places.Give(c.header.Address, 1)
}
