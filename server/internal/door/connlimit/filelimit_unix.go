//go:build !windows

package connlimit

import (
	"math"
	"syscall"
)

// openFileLimit is the soft limit, which Go has raised to the hard one at the start.
func openFileLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // it is signed on FreeBSD
}
