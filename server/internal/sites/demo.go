package sites

import (
	"math"
	"slices"

	"github.com/headcount/headcount/server/internal/store"
)

const demoID = "demo"

// withDemo lays the demo's settings over the stored site of that id, which may be nil. They are
// never stored, so a server that starts without the demo has nothing to close.
func withDemo(stored *Site, flatBitmaps bool) *Site {
	site := defaultSite(demoID)
	if stored != nil {
		site = *stored
	}
	sketches := defaultPrefix()
	sketches.Prefix, sketches.Type = "demo:hll:", store.HLL
	sketches.MaxKeys, sketches.TTLSeconds = 10_000, 24*60*60
	sketches.Budgets.Registers, sketches.Budgets.Bits = Unlimited, Unlimited
	sketches.Readable = true

	bitmaps := sketches
	bitmaps.Prefix, bitmaps.Type = "demo:bits:", store.Bitmap
	bitmaps.MaxOffset, bitmaps.Clearing = math.MaxUint32, true
	if flatBitmaps {
		// One high bit would take 512 MiB. This way all the demo's bitmaps take at most 1 GiB.
		bitmaps.MaxOffset, bitmaps.MaxKeys = 1<<26-1, 128
	}

	canvas := bitmaps
	canvas.Prefix, canvas.MaxOffset, canvas.MaxKeys = "demo:canvas:", 999_999, 100

	site.PublicCounts = true
	site.Origins = slices.Concat([]string{ownOrigin}, site.Origins)
	site.Public = slices.Concat([]Prefix{sketches, bitmaps, canvas}, site.Public)
	return &site
}

const historyID = "demo-history"

// withHistory is withDemo for the site that is given generated history.
func withHistory(stored *Site) *Site {
	site := defaultSite(historyID)
	if stored != nil {
		site = *stored
	}
	site.Generated = true
	return &site
}
