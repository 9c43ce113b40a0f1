package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/schollz/progressbar/v3"

	"github.com/headcount/headcount/cmd/headcount/internal/input"
)

// progress reads a backup, shows on a terminal how far it is, and stops at an interrupt.
type progress struct {
	ctx    context.Context
	source io.Reader
	bar    *progressbar.ProgressBar
	size   uint64
	err    error
}

// newProgress takes a total of -1 for one that is not known.
func newProgress(ctx context.Context, source io.Reader, total int64) *progress {
	return &progress{ctx: ctx, source: source, bar: input.NewBarOfBytes(total)}
}

func (p *progress) Read(into []byte) (int, error) {
	if p.ctx.Err() != nil {
		p.err = errors.New("interrupted")
		return 0, p.err
	}
	n, err := p.source.Read(into)
	if err != nil && !errors.Is(err, io.EOF) {
		p.err = err
	}
	p.size += uint64(n)
	_ = p.bar.Add(n)
	return n, err
}

// finish prefers a read error to the consumer's error, which would call the backup corrupt.
func (p *progress) finish(consumerErr error) error {
	_ = p.bar.Finish()
	return cmp.Or(p.err, consumerErr)
}
