// Package connlimit bounds what HTTP connections cost before a handler sees their requests: their
// number, and the memory of their headers. It also keeps the connections of all doors together below
// the process's limit on open files.
//
// A connection holds a slot from when it is accepted until it closes or becomes a websocket. When
// all slots or descriptors are taken, the one that has waited longest for a request is closed. When an
// address has all of its share, one of its own is.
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

// Listener applies the limits to a TCP listener. Its Track must be the ConnState of the server that it feeds.
type Listener struct {
	net.Listener
	proxies access.Proxies
	// encrypted says that TLS is laid over the connections, so that no answer can be written here.
	encrypted      bool
	capacity       int
	descriptors    Descriptors
	slots, headers *usage.Counter

	mu sync.Mutex
	// waiting has the connections with no whole request, the longest waiting first.
	waiting list.List
	// waitingFrom has the same by address, and no empty list.
	waitingFrom map[netip.Addr]*list.List
	// longLived counts the websockets and the Redis connections.
	longLived, websockets int
}

// New takes a TCP listener over. Its limits follow from the process's memory budget and descriptors.
func New(listener net.Listener, memory int64, descriptors Descriptors, proxies access.Proxies, encrypted bool) *Listener {
	capacity := min(int(memory/(64<<10)), descriptors.Connections)
	// Requests under way are never evicted, so one address must not fill what long-lived connections leave.
	perAddress := min(capacity/4, (descriptors.Connections-descriptors.LongLived)*3/4)
	return &Listener{
		Listener: listener, proxies: proxies, encrypted: encrypted, capacity: capacity, descriptors: descriptors,
		waitingFrom: map[netip.Addr]*list.List{},
		slots:       usage.New(usage.Limit{Total: math.MaxInt, PerAddress: perAddress}),
		headers:     usage.New(usage.Limit{Total: int(memory / 16), PerAddress: int(memory / 64)}),
	}
}

// Accept returns the next connection that there is a slot for, and rejects the others.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{TCPConn: accepted.(*net.TCPConn), listener: l}
		c.header = usage.Allowance{Counter: l.headers, Address: l.addressOf(accepted)}
		if l.admit(c) {
			return c, nil
		}
		c.reject(tooManyConnections)
	}
}

func (l *Listener) addressOf(accepted net.Conn) netip.Addr {
	if l.proxies.Contain(accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")) {
		return netip.Addr{}
	}
	return access.PeerAt(accepted.RemoteAddr()).Address
}

func (l *Listener) admit(c *conn) bool {
	l.mu.Lock()
	replaced := l.takeSlot(c)
	evicted, fits := l.makeRoom()
	if !fits {
		l.setState(c, http.StateClosed)
	}
	admitted := c.hasSlot
	l.mu.Unlock()
	replaced.evict()
	evicted.evict()
	return admitted
}

// takeSlot gives a connection a slot of its address's share, if need be that of the one that it returns.
func (l *Listener) takeSlot(c *conn) (replaced *conn) {
	address := c.header.Address
	c.hasSlot = l.slots.Acquire(address, 1, 0)
	if own := l.waitingFrom[address]; !c.hasSlot && own != nil {
		replaced = own.Front().Value.(*conn)
		l.setState(replaced, http.StateClosed)
		c.hasSlot = l.slots.Acquire(address, 1, 0)
	}
	return replaced
}

// makeRoom reports whether the connections are within the limits, if need be without the one that it returns.
// The caller evicts that one once it has unlocked.
func (l *Listener) makeRoom() (evicted *conn, fits bool) {
	if l.slots.Total() <= min(l.capacity, l.descriptors.Connections-l.longLived) {
		return nil, true
	}
	first := l.waiting.Front()
	if first == nil {
		return nil, false
	}
	evicted = first.Value.(*conn)
	l.setState(evicted, http.StateClosed)
	return evicted, true
}

// Track follows a connection from state to state.
func (l *Listener) Track(tracked net.Conn, state http.ConnState) {
	if secured, ok := tracked.(*tls.Conn); ok {
		tracked = secured.NetConn()
	}
	switch c, ok := tracked.(*conn); {
	case !ok:
	case state != http.StateHijacked:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.setState(c, state)
	case !l.upgrade(c):
		c.reject(tooManyConnections)
	}
}

func (l *Listener) setState(c *conn, state http.ConnState) {
	if !c.hasSlot {
		return
	}
	l.dequeue(c)
	if state == http.StateActive {
		return // its headers stay in memory until it is answered
	}
	c.header.Release()
	if state == http.StateNew || state == http.StateIdle {
		l.enqueue(c)
		return
	}
	c.hasSlot = false
	l.slots.Release(c.header.Address, 1)
}

func (l *Listener) enqueue(c *conn) {
	own := l.waitingFrom[c.header.Address]
	if own == nil {
		own = list.New()
		l.waitingFrom[c.header.Address] = own
	}
	c.queuedFrom = own.PushBack(c)
	c.queued.Store(l.waiting.PushBack(c))
}

func (l *Listener) dequeue(c *conn) {
	queued := c.queued.Swap(nil)
	if queued == nil {
		return
	}
	l.waiting.Remove(queued)
	own := l.waitingFrom[c.header.Address]
	own.Remove(c.queuedFrom)
	if own.Len() == 0 {
		delete(l.waitingFrom, c.header.Address)
	}
}
