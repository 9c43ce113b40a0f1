package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/headcount/headcount/server/internal/access"
)

// adminToken returns the configured token, or else the data folder's, which it makes if need be.
func adminToken(configured, data string, log *slog.Logger) (string, error) {
	if configured != "" {
		if configured != strings.TrimSpace(configured) {
			return "", errors.New("it starts or ends with white space, which no HTTP header can carry")
		}
		if len(configured) < access.SafeTokenLength {
			log.Warn("the admin token is short enough to be guessed", "safe_length", access.SafeTokenLength)
		}
		return configured, nil
	}
	path := filepath.Join(data, "admin-token")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		if err := writeAtomically(path, token+"\n"); err != nil {
			return "", err
		}
		log.Info("generated the admin token", "file", path)
		return token, nil
	}
	token := strings.TrimSpace(string(content))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty; delete it to have a new token generated", path)
	}
	return token, err
}

// writeAtomically leaves either no file or the whole of it, readable by its owner alone.
func writeAtomically(path, content string) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	// Unlike os.Open, this gives a folder that can be synced on Windows too.
	folder, err := vfs.Default.OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
