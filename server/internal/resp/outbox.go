package resp

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// writePatience is how long a write may hold up reading. A client may send a whole pipeline
	// before it reads a reply, so past that the replies queue and reading goes on.
	writePatience = 20 * time.Millisecond
	// stallTime is how long a client may leave its replies unread.
	stallTime = time.Minute
	pieceSize = 64 << 10
)

// outbox sends replies in order: directly while the client keeps up, and else from a goroutine.
type outbox struct {
	conn net.Conn
	pool *pool
	// deadline is the connection's for writes, which is costly to move for every one.
	deadline time.Time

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
		if now := time.Now(); o.deadline.Sub(now) < writePatience/2 {
			o.deadline = now.Add(writePatience)
			_ = o.conn.SetWriteDeadline(o.deadline) // on a closed connection the write fails too
		}
		written, err := o.conn.Write(p.text)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		p.text = p.text[written:]
	}
	p.text, o.deadline = append([]byte(nil), p.text...), time.Time{}
	if charge := p.size(); o.pool.take(charge) {
		o.enqueue(queued{p, charge})
	} else {
		o.enqueue(queued{part: p})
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
				_ = o.conn.Close() // which ends the session, and fails the rest of the queue at once
				break
			}
		}
		o.pool.give(next.charge)
	}
}
