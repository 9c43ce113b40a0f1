package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/headcount/headcount/core/wire"
)

// The newest formats that this build reads. A test holds them against what the store refuses.
const (
	dataFormat   = 1
	backupFormat = 1
)

// version gives the tag, or else the time and commit, that Go recorded at the build.
func version() string {
	var release string
	if info, ok := debug.ReadBuildInfo(); ok {
		release = info.Main.Version
	}
	return fmt.Sprintf("headcount %s %s %s/%s\nformats: data %d, backup %d, protocol %d",
		cmp.Or(release, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH, dataFormat, backupFormat, wire.Version)
}
