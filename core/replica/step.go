package replica

import "github.com/headcount/headcount/core/wire"

const (
	// messageBytes is small enough to cross a link of 100 kbit/s within answerTimeout.
	messageBytes = 256 << 10

	dialTimeout   = 10_000
	answerTimeout = 30_000
	pingAfter     = 30_000
)

// ActionKind is what Step asks of the host.
type ActionKind uint8

const (
	// Wait means that there is nothing to do for WaitMillis, or until something happens.
	Wait ActionKind = iota
	// Dial opens a websocket. The host reports on it with Opened, Receive and Closed.
	Dial
	// Send writes Message to the websocket.
	Send
	// Post sends Message as a POST body. The host passes the answer's body, whatever its status, to
	// Receive, and then calls Closed, also if there was no answer.
	Post
	// Hangup drops the websocket or the POST. The host reports nothing more about it.
	Hangup
)

// Action is the answer of Step.
type Action struct {
	Kind    ActionKind
	Message []byte
	// WaitMillis is positive, or -1 if no timer is needed.
	WaitMillis int64
}

// Step returns the next thing for the host to do, and takes it as done.
func (r *Replica) Step(now int64) Action {
	r.advance(now)
	r.sealIfDue()
	l := &r.link
	if r.clock >= r.deadline() {
		r.drop(Event{Kind: Offline})
	}
	switch {
	case l.hangup:
		l.hangup = false
		return Action{Kind: Hangup}
	case l.state == closed && !l.stopped && r.clock >= l.connectAt:
		if action := r.connect(); action.Kind != Wait {
			return action
		}
	case l.state == open:
		if m := r.compose(); m.frames > 0 {
			return Action{Kind: Send, Message: m.bytes}
		}
	}
	if wake := r.wakeAt(); wake < never {
		return Action{WaitMillis: wake - r.clock}
	}
	return Action{WaitMillis: -1}
}

func (r *Replica) connect() Action {
	l := &r.link
	if r.config.Transport == SocketOrPost && r.clock >= l.socketAt {
		l.post = false
	}
	l.since, l.heardAt = r.clock, r.clock
	if !l.post {
		l.state = dialing
		return Action{Kind: Dial}
	}
	// A Hello on its own is worth a request only to learn whether the server is there.
	m := r.compose()
	if m.frames == 1 && l.online {
		l.greeted = false
		return Action{}
	}
	l.state = posting
	return Action{Kind: Post, Message: m.bytes}
}

// message is a message being built.
type message struct {
	bytes         []byte
	frames, limit int
	// full shuts out all that follows a frame that did not fit, to keep frames in order.
	full bool
}

func (m *message) add(frame wire.Frame) bool {
	if m.full {
		return false
	}
	grown := wire.Append(m.bytes, frame)
	if len(grown) > m.limit || m.frames == wire.MaxFrames {
		m.full = true
		return false
	}
	m.bytes = grown
	m.frames++
	return true
}

func (r *Replica) hello() wire.Hello {
	return wire.Hello{Version: wire.Version, Site: r.config.Site, Token: r.config.Token}
}

func (r *Replica) compose() message {
	l := &r.link
	m := message{limit: messageBytes}
	if !l.greeted {
		// Credentials of any size go out, so that the server can name what is wrong with them.
		m.bytes, m.frames, l.greeted = wire.Append(nil, r.hello()), 1, true
	}
	visited := ""
	r.offer(func(q *queue, b *batch) bool {
		if !b.sent && r.clock >= q.retryAt && m.add(r.batchFrame(q, b)) {
			b.sent, b.sentAt, visited = true, r.clock, b.visited
		}
		return b.sent
	})
	r.addHere(&m, visited)
	r.addRequests(&m)
	if l.state == open && !l.pinged && r.clock >= l.heardAt+pingAfter && m.add(wire.Ping{}) {
		l.pinged, l.pingedAt = true, r.clock
	}
	return m
}

// deadline returns when the connection times out, if the server stays silent.
func (r *Replica) deadline() int64 {
	l := &r.link
	switch {
	case l.state == closed:
		return never
	case l.state == dialing:
		return l.since + dialTimeout
	case l.state == posting || !l.welcomed:
		return l.since + answerTimeout
	}
	// Acks show that a slow link is still working through what was sent.
	return max(r.oldestUnanswered(), l.ackedAt) + answerTimeout
}

// oldestUnanswered returns when the first frame that still needs an answer was sent.
func (r *Replica) oldestUnanswered() int64 {
	oldest := int64(never)
	if r.link.pinged {
		oldest = r.link.pingedAt
	}
	for _, q := range r.queues {
		for _, b := range q.window() {
			if b.sent {
				oldest = min(oldest, b.sentAt)
			}
		}
	}
	for _, q := range r.requests {
		if q.sent && !q.answered {
			oldest = min(oldest, q.sentAt)
		}
	}
	return oldest
}

// wakeAt returns the first timer that lies ahead. One that has passed is waiting for an answer.
func (r *Replica) wakeAt() int64 {
	l := &r.link
	wake := int64(never)
	consider := func(at int64) {
		if at > r.clock {
			wake = min(wake, at)
		}
	}
	consider(r.sealAt)
	if l.stopped {
		return wake
	}
	consider(r.deadline())
	switch l.state {
	case open:
		consider(l.heardAt + pingAfter)
	case closed:
		consider(l.connectAt)
		consider(r.lease.dueAt)
	}
	for _, q := range r.queues {
		consider(q.retryAt)
	}
	for _, q := range r.requests {
		consider(q.dueAt)
	}
	return wake
}
