package server

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/headcount/headcount/server/internal/store/move"
)

// ErrAlreadyMoved is the refusal of Move to copy a folder over what servers may since have written.
var ErrAlreadyMoved = move.ErrAlreadyMoved

// Moved counts what Move has copied.
type Moved = move.Figures

// Move copies the store of the folder data into the engine at the URL store, which no server may have
// used. It leaves the folder as it is, and may be called again after a failure.
func Move(ctx context.Context, data, store string, progress func(Moved)) (Moved, error) {
	return move.Run(ctx, filepath.Join(cmp.Or(data, defaultData), "store"), store, progress)
}
