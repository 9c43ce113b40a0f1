// Package fault gives errors a name that every door can pass on to its caller.
package fault

import (
	"errors"
	"fmt"

	"github.com/headcount/headcount/core/wire"
)

// Error is a failure that the caller is meant to see. Its message holds no secrets.
type Error struct {
	Code    wire.Code
	Message string
}

// New returns an Error with a formatted message.
func New(code wire.Code, format string, arguments ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

func (e *Error) Error() string { return e.Message }

// Transient reports whether the same request may work later.
func (e *Error) Transient() bool {
	switch e.Code {
	case wire.CodeBusy, wire.CodeOutOfOrder, wire.CodeCredentialsExpired, wire.CodeStorageFailed:
		return true
	}
	return false
}

// Of finds the Error in err. An error with no name comes from beneath the store and may hold paths
// or addresses, so callers are told only that storage failed.
func Of(err error) *Error {
	if named, ok := errors.AsType[*Error](err); ok {
		return named
	}
	return New(wire.CodeStorageFailed, "the store cannot be read or written; the server's log has the cause")
}
