package gateway

import "github.com/headcount/headcount/server/internal/tally"

// Share limits a resource in all, and for one anonymous address.
type Share = tally.Share

// allowance is the memory that one message takes.
type allowance struct{ tally.Allowance }

func (a *allowance) grow(bytes int) error {
	if !a.Grow(bytes) {
		return busy("too many large messages are in flight")
	}
	return nil
}
