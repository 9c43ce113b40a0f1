package client

import (
	"errors"

	"github.com/headcount/headcount/core/replica"
)

// maxRefusals is the most refusals in the error of one Flush.
const maxRefusals = 100

var errSilent = errors.New("no answer in time")

// dispatch passes the replica's events on to whoever waits for them. cause, if known, is why the
// socket has just closed. The caller holds mu.
func (c *Client) dispatch(cause error) {
	events := c.replica.Events()
	for _, event := range events {
		switch event.Kind {
		case replica.Settled:
			c.progress++
			c.answerCheckIn(event)
		case replica.First:
			c.answerCheckIn(event)
		case replica.Refused:
			if !c.answerCheckIn(event) {
				c.refuse(event)
			}
		case replica.Counted:
			c.deliver(event.Request, event.Count)
		case replica.RequestFailed:
			c.endRequest(event.Request, named(event))
			c.endFollowers(event.Request, &Error{Code: event.Code, Message: event.Message})
		case replica.Changed:
			c.notifyFollowers(event.Request)
		case replica.Deferred:
			c.report(named(event))
		case replica.Online:
			c.online, c.outage = true, nil
		case replica.Offline:
			c.goOffline(event, cause)
		case replica.Failed:
			c.report(named(event))
			c.fail(named(event))
		}
	}
	if len(events) > 0 {
		c.announce()
	}
}

func named(event replica.Event) *Error {
	return &Error{Code: event.Code, Message: event.Message, Key: event.Key}
}

func (c *Client) goOffline(event replica.Event, cause error) {
	switch {
	case event.Code != "":
		c.outage = named(event)
	case cause != nil:
		c.outage = cause
	default:
		c.outage = errSilent
	}
	if c.online {
		c.report(c.unreachable())
	}
	c.online = false
}

// refuse tells every Flush that covers the change or, if there is none, the next.
func (c *Client) refuse(event replica.Event) {
	refusal, told := named(event), false
	for f := range c.flushes {
		if f.ticket >= event.Ticket {
			f.refusals, told = appendRefusal(f.refusals, refusal), true
		}
	}
	if !told {
		c.refusals = appendRefusal(c.refusals, refusal)
	}
	c.report(refusal)
}

func appendRefusal(refusals []error, refusal error) []error {
	if len(refusals) == maxRefusals {
		return refusals
	}
	return append(refusals, refusal)
}

func (c *Client) fail(err error) {
	c.failure, c.online = err, false
	for id := range c.requests {
		c.endRequest(id, err)
	}
	for id := range c.followers {
		c.endFollowers(id, err)
	}
	c.announce()
}

func (c *Client) announce() {
	close(c.news)
	c.news = make(chan struct{})
}

func (c *Client) report(err error) {
	select {
	case c.errors <- err:
	default:
	}
}

func (c *Client) reportErrors() {
	for {
		select {
		case err := <-c.errors:
			c.config.OnError(err)
		case <-c.open.Done():
			return
		}
	}
}
