package resp

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stallTime is how long a client may leave its replies unread.
	stallTime = time.Minute
	pieceSize = 64 << 10
)

// outbox sends replies in order: directly while the client keeps up, and else from a goroutine.
// Reading must go on meanwhile, since a client may send a whole pipeline before it reads a reply.
type outbox struct {
	conn   *socket
	pool   *pool
	failed atomic.Bool

	mutex sync.Mutex
	queue []queued
	// drained is set while the goroutine runs, and closed when it ends.
	drained chan struct{}
}

type queued struct {
	part
	charge int
}

// send keeps no reference to the part's text. After an error the connection is of no more use.
func (o *outbox) send(p part) error {
	if p.bits == nil && o.idle() {
		written, err := o.conn.offer(p.text)
		if p.text = p.text[written:]; len(p.text) == 0 || err != nil {
			return err
		}
	}
	if o.failed.Load() {
		return net.ErrClosed
	}
	p.text = append([]byte(nil), p.text...)
	// The reply exists already, so it is charged even if that overdraws the pool.
	charge := p.size()
	o.pool.give(-charge)
	if o.enqueue(queued{p, charge}); o.pool.isOverdrawn() {
		o.wait()
	}
	return nil
}

func (o *outbox) idle() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.drained == nil
}

func (o *outbox) enqueue(q queued) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.queue = append(o.queue, q); o.drained == nil {
		o.drained = make(chan struct{})
		go o.drain()
	}
}

// wait returns once the queue is empty.
func (o *outbox) wait() {
	o.mutex.Lock()
	drained := o.drained
	o.mutex.Unlock()
	if drained != nil {
		<-drained
	}
}

func (o *outbox) drain() {
	for {
		o.mutex.Lock()
		if len(o.queue) == 0 {
			close(o.drained)
			o.queue, o.drained = nil, nil
			o.mutex.Unlock()
			return
		}
		next := o.queue[0]
		o.queue[0], o.queue = queued{}, o.queue[1:]
		o.mutex.Unlock()
		for piece := range next.pieces {
			_ = o.conn.SetWriteDeadline(time.Now().Add(stallTime))
			if _, err := o.conn.Write(piece); err != nil {
				o.failed.Store(true)
				o.conn.hangUp() // which ends the session, and fails the rest of the queue at once
				break
			}
		}
		o.pool.give(next.charge)
	}
}
