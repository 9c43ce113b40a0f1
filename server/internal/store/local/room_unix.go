//go:build !windows

package local

import "syscall"

var noRoom = []error{syscall.ENOSPC, syscall.EDQUOT}
