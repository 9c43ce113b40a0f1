//go:build !windows

package disk

import "syscall"

// NoSpaceErrors are the system's errors for a full disk.
var NoSpaceErrors = []error{syscall.ENOSPC, syscall.EDQUOT}

var noDescriptorErrors = []error{syscall.EMFILE, syscall.ENFILE}
