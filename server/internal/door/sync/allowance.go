package sync

import "github.com/headcount/headcount/server/internal/door/usage"

// allowance is the memory that one message takes.
type allowance struct{ usage.Allowance }

func (a *allowance) grow(bytes int) error {
	if !a.Grow(bytes) {
		return busy("too many large messages are in flight")
	}
	return nil
}
