//go:build !windows

package disk

import "syscall"

var NoSpaceErrors = []error{syscall.ENOSPC, syscall.EDQUOT}
