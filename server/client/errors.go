package client

import (
	"errors"
	"fmt"

	"github.com/headcount/headcount/core/wire"
)

var (
	// ErrUnreachable is wrapped by the error of a call that could not get through to the server.
	// The client keeps its changes, and goes on trying.
	ErrUnreachable = errors.New("cannot reach the server")
	// ErrClosed is the error of any call after Close.
	ErrClosed = errors.New("the client is closed")
	// ErrUnflushed is the error of a Close that dropped changes.
	ErrUnflushed = errors.New("closed with changes that the server has not acked")
)

// Error is the server's refusal of a change, a request or the connection.
type Error struct {
	Code    wire.Code
	Message string
	// Key is set if a change to that key was refused.
	Key string
}

func (e *Error) Error() string {
	if e.Key != "" {
		return fmt.Sprintf("the change to %.80q was refused: %s (%s)", e.Key, e.Message, e.Code)
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Code)
}
