package server

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/headcount/headcount/server/internal/store/migrate"
)

// ErrAlreadyMoved is the refusal of Move to copy a folder over what servers may since have written.
var ErrAlreadyMoved = migrate.ErrAlreadyMoved

// Moved counts what Move has copied.
type Moved = migrate.Figures

// Move copies the store of the folder data into the engine at the URL store, which no server may have
// used. It leaves the folder as it is, and may be called again after a failure.
func Move(ctx context.Context, data, store string, progress func(Moved)) (Moved, error) {
	return migrate.Run(ctx, filepath.Join(cmp.Or(data, defaultData), "store"), store, progress)
}
