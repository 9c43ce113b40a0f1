package disk

import "golang.org/x/sys/windows"

// NoSpaceErrors are the system's errors for a full disk.
var NoSpaceErrors = []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL}

var noDescriptorErrors = []error{windows.ERROR_TOO_MANY_OPEN_FILES}
