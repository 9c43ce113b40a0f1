package server

import (
	"cmp"
	"io"
	"path/filepath"

	"github.com/headcount/headcount/server/internal/store/local"
)

const defaultData = "headcount-data"

// ErrOccupied is the refusal of Restore to replace a store unasked.
var ErrOccupied = local.ErrOccupied

// Restore builds the store of the folder data from a backup. No server may be using the folder. A
// store that is there is touched only with replace, and only once the whole backup has proved sound:
// it is moved to the folder that Restore returns. A backup does not hold the admin token.
func Restore(data string, backup io.Reader, replace bool) (aside string, err error) {
	return RestoreWithin(data, backup, replace, 0)
}

// RestoreWithin is Restore with a budget in bytes for the whole process, whose memory limit it sets meanwhile.
func RestoreWithin(data string, backup io.Reader, replace bool, memory int64) (aside string, err error) {
	return local.Restore(filepath.Join(cmp.Or(data, defaultData), "store"), backup, replace, memory)
}

// VerifyBackup reads a whole backup, and reports what is wrong with it.
func VerifyBackup(backup io.Reader) error { return local.VerifyBackup(backup) }
