package disk

import "golang.org/x/sys/windows"

var NoSpaceErrors = []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL}
