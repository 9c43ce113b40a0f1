package httpapi

import (
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
)

// backupStall is how long a backup waits for its reader. Until it ends, the store keeps old files.
const backupStall = time.Minute

func (a *API) backups() func(*call) error {
	var running sync.Mutex
	return func(c *call) error {
		if err := a.Gate.MayAdminister(c.caller); err != nil {
			return err
		}
		if !running.TryLock() {
			return fault.New(wire.CodeBusy, "another backup is under way")
		}
		defer running.Unlock()
		body := backupBody{c.Response(), http.NewResponseController(c.Response())}
		err := a.Backup(body)
		if err != nil && c.Response().Committed {
			a.Log.Warn("a backup did not finish", "cause", withoutAddresses(err))
			// The body's last chunk now cannot be sent, so the reader sees that it is cut short.
			_ = body.control.SetWriteDeadline(time.Unix(1, 0))
		}
		return err
	}
}

// backupBody may take any time in all, so long as each write gets through.
type backupBody struct {
	response *echo.Response
	control  *http.ResponseController
}

func (b backupBody) Write(data []byte) (int, error) {
	if !b.response.Committed {
		b.response.Header().Set(echo.HeaderContentType, "application/zstd")
		b.response.Header().Set("X-Accel-Buffering", "no")
	}
	// After a failure here, the write fails too.
	_ = b.control.SetWriteDeadline(time.Now().Add(backupStall))
	return b.response.Write(data)
}

func withoutAddresses(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	}
	return err
}
