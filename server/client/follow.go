package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/hll"
	"github.com/headcount/headcount/core/replica"
)

// Follower holds a key's value as the server has it, with the client's own changes on top.
type Follower struct {
	client *Client
	// value is shared by the client's followers of one key.
	value   *replica.Follower
	changed chan struct{}
	err     error
	release func() bool
}

// Follow returns once it has a key's value, and keeps that up to date until ctx or the client ends,
// or the server ends the following. After that the follower's value is no longer kept up.
func (c *Client) Follow(ctx context.Context, key string) (*Follower, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil {
		return nil, c.failure
	}
	value, err := c.replica.Follow(key)
	if err != nil {
		return nil, err
	}
	f := &Follower{client: c, value: value, changed: make(chan struct{}, 1)}
	c.followers[value.Request()] = append(c.followers[value.Request()], f)
	f.release = context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		f.end(context.Cause(ctx))
	})
	c.nudge()
	if err := cmp.Or(c.await(ctx, func() bool { return value.HasValue() || f.err != nil }), f.err); err != nil {
		f.end(err)
		return nil, err
	}
	// The first value is no change.
	select {
	case <-f.changed:
	default:
	}
	return f, nil
}

func (f *Follower) end(err error) {
	if f.err != nil {
		return
	}
	c, id := f.client, f.value.Request()
	f.err = err
	f.release()
	close(f.changed)
	if c.followers[id] = slices.DeleteFunc(c.followers[id], func(other *Follower) bool { return other == f }); len(c.followers[id]) == 0 {
		delete(c.followers, id)
		c.replica.Cancel(id)
		c.nudge()
	}
}

func (c *Client) endFollowers(id uint64, err error) {
	for _, f := range slices.Clone(c.followers[id]) {
		f.end(err)
	}
}

func (c *Client) notifyFollowers(id uint64) {
	followers := c.followers[id]
	if len(followers) == 0 {
		return
	}
	if _, _, changed := followers[0].value.Changes(); !changed {
		return
	}
	for _, f := range followers {
		select {
		case f.changed <- struct{}{}:
		default:
		}
	}
}

// Changed returns a channel that receives after the value has changed. A slow receiver hears once of
// many changes. It is closed when the following ends.
func (f *Follower) Changed() <-chan struct{} { return f.changed }

// Err returns why the following has ended, or nil while it lasts.
func (f *Follower) Err() error {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	return f.err
}

// Count returns an HLL's estimate, a bitmap's number of set bits or a counter's value. A missing key counts 0.
func (f *Follower) Count() int64 {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	return f.value.View().Count()
}

// Get says whether the key is a bitmap with that bit set.
func (f *Follower) Get(id uint32) bool {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	bits := f.value.View().Bits
	return bits != nil && bits.Get(id)
}

// Bitmap returns a copy of the bits, or nil unless the key is a bitmap.
func (f *Follower) Bitmap() *bitmap.Bitmap {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	return f.value.View().Clone().Bits
}

// Sketch returns a copy of the registers, or nil unless the key is an HLL.
func (f *Follower) Sketch() *hll.Sketch {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	return f.value.View().Clone().Registers
}
