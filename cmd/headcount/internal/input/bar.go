package input

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// NewBar shows progress on standard error, if that is a terminal. A total of -1 is one that is not known.
func NewBar(total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())...)
}

// NewBarOfBytes is a NewBar that shows sizes.
func NewBarOfBytes(total int64) *progressbar.ProgressBar {
	return NewBar(total, progressbar.OptionShowCount(), progressbar.OptionShowBytes(true))
}

// NewBarOf is a NewBar that counts things, such as "keys".
func NewBarOf(things string, total int64) *progressbar.ProgressBar {
	return NewBar(total, progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(things))
}
