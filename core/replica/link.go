package replica

import "github.com/headcount/headcount/core/wire"

const (
	// steadyMillis is how long a connection must last to clear the backoff with no ack, so that a
	// server that welcomes and then fails is not hammered.
	steadyMillis = 10_000
	// reconnectSpreadMillis is the time over which the clients of a stopping server come back.
	reconnectSpreadMillis = 5000
	// A replica that fell back to POST tries a websocket again after a backoff, which doubles.
	firstSocketBackoff = 4000
	maxSocketBackoff   = 10 * 60_000
)

type linkState uint8

const (
	closed linkState = iota
	dialing
	open
	posting
)

// link is the connection state, across reconnects. A connection is one websocket or one POST.
type link struct {
	state linkState
	post  bool
	// online outlasts a POST that went well. stopped keeps the link closed until Resume.
	online, stopped bool
	// hangup says that the host still has a connection that the replica has dropped.
	hangup                  bool
	failures                int
	connectAt               int64
	socketAt, socketBackoff int64

	sentFollow, answeredFollow        bool
	greeted, welcomed, pinged         bool
	since, heardAt, ackedAt, pingedAt int64
}

// Opened reports that the websocket of the last Dial is open.
func (r *Replica) Opened(now int64) {
	r.advance(now)
	if l := &r.link; l.state == dialing {
		l.state, l.since, l.heardAt = open, r.clock, r.clock
	}
}

// Receive takes a websocket message, or the body that answers a POST.
func (r *Replica) Receive(now int64, message []byte) {
	r.advance(now)
	l := &r.link
	if l.state != open && l.state != posting {
		return
	}
	frames, err := wire.Parse(message)
	if err != nil {
		// Not final: a proxy's error page or a captive portal looks like this.
		r.drop(Event{Kind: Offline, Code: wire.CodeMalformed, Message: "the answer is not a Headcount message"})
		return
	}
	l.heardAt, l.pinged = r.clock, false
	for i := 0; i < len(frames) && l.state != closed; i++ {
		r.handle(frames[i])
	}
}

func (r *Replica) handle(frame wire.Frame) {
	l := &r.link
	switch frame := frame.(type) {
	case wire.Welcome:
		if !l.online {
			r.emit(Event{Kind: Online})
		}
		if !l.post {
			l.socketBackoff = firstSocketBackoff
		}
		l.welcomed, l.online = true, true
	case wire.Ack:
		l.ackedAt, l.failures = r.clock, 0
		r.settle(frame)
	case wire.Retry:
		r.postpone(frame)
	case wire.Count:
		r.answer(frame)
	case wire.Update:
		r.update(frame)
	case wire.Error:
		if frame.Request != 0 {
			r.reject(frame)
			return
		}
		event := Event{Kind: Offline, Code: frame.Code, Message: frame.Message}
		if !frame.Transient && (frame.Code != wire.CodeUnsupported || !r.failFollowsAsUnsupported()) {
			event.Kind, l.stopped = Failed, true
		}
		serverBusy := l.state == open && l.welcomed && frame.Code == wire.CodeBusy
		// The transport got through, so there is no reason to try the other.
		l.welcomed = true
		r.drop(event)
		if serverBusy {
			l.connectAt += r.jitter(reconnectSpreadMillis)
		}
	}
}

// Closed reports that the websocket has closed or could not be opened, or that the POST is over.
func (r *Replica) Closed(now int64) {
	r.advance(now)
	l := &r.link
	if l.state == posting && l.welcomed && r.oldestUnanswered() == never {
		l.failures = 0
		r.reset()
	} else {
		r.drop(Event{Kind: Offline})
	}
	l.hangup = false
}

// drop gives up the connection, if there is one, and plans the next.
func (r *Replica) drop(event Event) {
	l := &r.link
	if l.state == closed {
		return
	}
	if l.state == open && l.welcomed && l.heardAt-l.since >= steadyMillis {
		l.failures = 0
	}
	l.connectAt = r.clock + r.backoff(&l.failures)
	if r.config.Transport == SocketOrPost && !l.welcomed {
		l.post = !l.post
		if l.post {
			l.socketAt = l.connectAt + l.socketBackoff
			l.socketBackoff = min(2*l.socketBackoff, maxSocketBackoff)
		} else {
			// Neither got through, so the server is away and websockets are not to blame.
			l.socketBackoff = firstSocketBackoff
		}
	}
	l.online, l.hangup, r.lease.dueAt = false, true, 0
	r.reset()
	r.emit(event)
}

// reset forgets what was sent on the connection.
func (r *Replica) reset() {
	l := &r.link
	l.state, l.greeted, l.welcomed, l.pinged = closed, false, false, false
	l.sentFollow, l.answeredFollow = false, false
	for _, q := range r.queues {
		for _, b := range q.batches {
			b.sent = false
		}
	}
	for _, q := range r.requests {
		q.sent, q.answered = false, false
	}
	r.unwatched, r.lease.sent = nil, false
}

// Pause hangs up and stays offline until Resume. Changes are still taken and sealed.
func (r *Replica) Pause() {
	l := &r.link
	if l.online {
		r.emit(Event{Kind: Offline})
	}
	l.hangup = l.hangup || l.state != closed
	l.stopped, l.online = true, false
	r.reset()
}

// Resume connects at once after Pause, after a Failed event, or when the network is back.
func (r *Replica) Resume() {
	l := &r.link
	l.stopped, l.failures, l.connectAt = false, 0, r.clock
}

// SetToken replaces the token with another of the same caller, and connects afresh unless the
// replica is stopped. An Online, Offline or Failed event tells how that went.
func (r *Replica) SetToken(token string) {
	l := &r.link
	r.config.Token = token
	l.hangup = l.hangup || l.state != closed
	l.online, l.connectAt = false, r.clock
	r.reset()
}
