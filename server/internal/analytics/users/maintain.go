package users

import (
	"context"
	"log/slog"
	"time"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/sites"
)

// maintenancePause is far longer than a check-in takes from finding its bit to setting it.
const maintenancePause = 5 * time.Minute

// Maintain finishes erasures, now and then, until ctx ends. It first tops up generated history.
func (a *Activity) Maintain(ctx context.Context, registry *sites.Registry, log *slog.Logger) {
	erasing := map[string]*bitmap.Bitmap{}
	for first := true; ctx.Err() == nil; first = false {
		all, err := registry.List(ctx)
		if err != nil && ctx.Err() == nil {
			log.Error("cannot list the sites whose users to maintain", "error", err)
		}
		due := erasing
		erasing = map[string]*bitmap.Bitmap{}
		for _, site := range all {
			if erasing[site.ID], err = a.finishErasing(ctx, site, due[site.ID]); err == nil && site.Generated && first {
				err = a.generate(ctx, site, time.Now())
			}
			if err != nil && ctx.Err() == nil {
				log.Error("cannot maintain a site's users", "site", site.ID, "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(maintenancePause):
		}
	}
}
