package client

import (
	"context"
	"errors"

	"github.com/headcount/headcount/core/replica"
)

// write runs change under the lock, and again after waiting if the backlog has no room for it.
func (c *Client) write(change func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.failure == nil {
		idle := c.replica.Unsealed() == 0
		err := change()
		if idle || len(c.followers) > 0 {
			c.nudge()
		}
		switch {
		case err == nil:
			return nil
		case errors.Is(err, replica.ErrBacklogFull):
			progress := c.progress
			if err := c.await(context.Background(), func() bool { return c.progress != progress }); err != nil {
				return err
			}
		case errors.Is(err, replica.ErrForgotten):
		case !idle && (errors.Is(err, replica.ErrTooManyKeys) || errors.Is(err, replica.ErrOverflow)):
			// These limits may be those of one delta, which sealing empties.
			c.replica.Seal(now())
		default:
			return err
		}
	}
	return c.failure
}

// HLL is the handle of a key that counts distinct elements.
type HLL struct {
	client *Client
	key    string
	value  *replica.HLL
}

// HLL returns a handle. Keep it for a hot key: it spares each write a look-up.
func (c *Client) HLL(key string) *HLL { return &HLL{client: c, key: key} }

// Add adds elements, which stay in this process. Like every write, it blocks only while the
// backlog is full, and an error may come after some of its arguments were taken.
func (h *HLL) Add(elements ...[]byte) error {
	return h.write(func(value *replica.HLL) error {
		for _, element := range elements {
			if err := value.Add(element); err != nil {
				return err
			}
		}
		return nil
	})
}

// AddString is Add for strings.
func (h *HLL) AddString(elements ...string) error {
	return h.write(func(value *replica.HLL) error {
		for _, element := range elements {
			if err := value.AddString(element); err != nil {
				return err
			}
		}
		return nil
	})
}

func (h *HLL) write(change func(*replica.HLL) error) error {
	return h.client.write(func() error { return withValue(&h.value, h.client.replica.HLL, h.key, change) })
}

// withValue runs change on a handle's value, which it opens at first use and again after Forget.
func withValue[V any](value **V, open func(string) (*V, error), key string, change func(*V) error) (err error) {
	if *value == nil {
		if *value, err = open(key); err != nil {
			return err
		}
	}
	if err = change(*value); err != nil {
		*value = nil
	}
	return err
}

// LocalCount estimates how many distinct elements this client has added to the key.
func (h *HLL) LocalCount() uint64 {
	h.client.mu.Lock()
	defer h.client.mu.Unlock()
	value, err := h.client.replica.HLL(h.key)
	if err != nil {
		return 0
	}
	return value.Local().Count()
}

// Bitmap is the handle of a key that holds a set of ids.
type Bitmap struct {
	client *Client
	key    string
	value  *replica.Bitmap
}

// Bitmap returns a handle. Keep it for a hot key: it spares each write a look-up.
func (c *Client) Bitmap(key string) *Bitmap { return &Bitmap{client: c, key: key} }

// Set sets bits.
func (b *Bitmap) Set(ids ...uint32) error { return b.write((*replica.Bitmap).Set, ids) }

// Clear clears bits, whoever set them.
func (b *Bitmap) Clear(ids ...uint32) error { return b.write((*replica.Bitmap).Clear, ids) }

func (b *Bitmap) write(change func(*replica.Bitmap, uint32) error, ids []uint32) error {
	return b.client.write(func() error {
		return withValue(&b.value, b.client.replica.Bitmap, b.key, func(value *replica.Bitmap) error {
			for _, id := range ids {
				if err := change(value, id); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Claim sets a bit, waits until that is stored, and says whether it found the bit clear. Of the callers
// that race for a bit, one gets true. A call that gives up waiting leaves the claim queued, and it may still win.
func (b *Bitmap) Claim(ctx context.Context, id uint32) (won bool, err error) {
	c := b.client
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.awaitFirst(ctx, func() (uint64, error) {
		value, err := c.replica.Bitmap(b.key)
		if err != nil {
			return 0, err
		}
		return value.Claim(now(), id)
	})
}

// LocalGet says whether this client has set the bit, and not cleared it since.
func (b *Bitmap) LocalGet(id uint32) bool {
	b.client.mu.Lock()
	defer b.client.mu.Unlock()
	value, err := b.client.replica.Bitmap(b.key)
	return err == nil && value.Local().Get(id)
}

// Increment adds amount, which may be negative, to a counter.
func (c *Client) Increment(key string, amount int64) error {
	return c.write(func() error { return c.replica.Increment(key, amount) })
}

// Forget frees a key's local value, and its place under Config.MaxKeys. Its changes are still
// sent, and its handles start again from nothing.
func (c *Client) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replica.Forget(key)
}

// flush is a call of Flush that is waiting.
type flush struct {
	ticket   uint64
	refusals []error
}

// Flush returns once the server has acked every change made before the call. Its error holds an
// *Error for each change, up to 100, that was refused and that no earlier Flush has reported.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := &flush{ticket: c.replica.Seal(now()), refusals: c.refusals}
	c.flushes[f], c.refusals = struct{}{}, nil
	defer delete(c.flushes, f)
	c.nudge()
	err := c.await(ctx, func() bool { return c.replica.Acked(f.ticket) })
	return errors.Join(append(f.refusals, err)...)
}
