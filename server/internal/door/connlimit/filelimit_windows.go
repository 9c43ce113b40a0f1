package connlimit

import "math"

func openFileLimit() uint64 { return math.MaxUint64 }
