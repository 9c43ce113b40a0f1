package sync

import "github.com/headcount/headcount/server/internal/door/usage"

// Share limits a resource in all, and for one anonymous address.
type Share = usage.Share

// allowance is the memory that one message takes.
type allowance struct{ usage.Allowance }

func (a *allowance) grow(bytes int) error {
	if !a.Grow(bytes) {
		return busy("too many large messages are in flight")
	}
	return nil
}
