package connlimit

import (
	"math"
	"net/http"
)

// Descriptors divides the process's limit on open files.
type Descriptors struct {
	// StoreFiles is how many the store may keep open for reading. As many again are left for the files that
	// it writes, or for connections to an engine.
	StoreFiles int
	// Connections is for all doors together.
	Connections int
	// LongLived is how many of those may be websockets and Redis connections. They are never closed to make
	// room, so they must leave some for requests such as /healthz.
	LongLived int
	// Websockets is how many of the long-lived may be websockets, so that pages cannot fill the Redis port's share.
	Websockets int
}

// ProcessDescriptors divides the limit that the process has now.
func ProcessDescriptors() Descriptors { return divide(int(min(openFileLimit(), math.MaxInt32))) }

func divide(limit int) Descriptors {
	// Half of 2,000 is Pebble's default.
	reserved := min(max(limit/8, 256), 2000, limit/2)
	connections := limit - reserved
	longLived := connections - connections/8
	return Descriptors{StoreFiles: reserved / 2, Connections: connections, LongLived: longLived, Websockets: longLived - longLived/8}
}

// AcquireDescriptor reports whether another door may keep a connection open. It may close an HTTP
// connection that waits for a request, to make room.
func (l *Listener) AcquireDescriptor() bool {
	l.mu.Lock()
	acquired := l.longLived < l.descriptors.LongLived
	if acquired {
		l.longLived++
	}
	evicted, fits := l.makeRoom()
	if acquired && !fits {
		l.longLived--
	}
	l.mu.Unlock()
	evicted.evict()
	return acquired && fits
}

// ReleaseDescriptor returns what AcquireDescriptor gave.
func (l *Listener) ReleaseDescriptor() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longLived--
}

// upgrade moves a connection's descriptor from its slot to the long-lived ones, if there is room among them.
func (l *Listener) upgrade(c *conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.setState(c, http.StateHijacked)
	if l.longLived >= l.descriptors.LongLived || l.websockets >= l.descriptors.Websockets {
		return false
	}
	l.longLived++
	l.websockets++
	c.upgraded.Store(true)
	return true
}

func (l *Listener) releaseWebsocket() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longLived--
	l.websockets--
}
