package httpapi

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"runtime"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	bitmapMediaType = "application/vnd.headcount.bitmap.v1"
	// A download holds a chunk, its encoding, and a header that describes each chunk's four containers.
	chunkBytes          = 1 << store.ChunkShift / 8
	headerBytesPerChunk = 64
)

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (a *API) setbit(c *call) error {
	var body struct {
		Key    string          `json:"key"`
		Offset json.RawMessage `json:"offset"`
		Value  json.RawMessage `json:"value"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	offset, err := wholeNumber("offset", string(body.Offset), 0, math.MaxUint32)
	if err != nil {
		return err
	}
	value, err := wholeNumber("value", string(body.Value), 0, 1)
	if err != nil {
		return err
	}
	change := store.Change{Op: store.SetBits, Key: body.Key, Bits: bitmap.Of(uint32(offset))}
	if value == 0 {
		change.Op = store.ClearBits
	}
	return a.write(c, change, func(result store.Result) echo.Map {
		return echo.Map{"previous": int(value) ^ bit(result.Changed)}
	})
}

func (a *API) getbit(c *call) error {
	key, err := a.readableKey(c)
	if err != nil {
		return err
	}
	offset, err := wholeNumber("offset", c.query.first("offset"), 0, math.MaxUint32)
	if err != nil {
		return err
	}
	set, err := a.Store.Bits(c.ctx, uint32(offset), key)
	if err != nil {
		return err
	}
	return c.answer(echo.Map{"value": bit(set[0])})
}

func (a *API) bitcount(c *call) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	c.query.allow("site")
	if err := a.Gate.MayCount(c.ctx, c.caller, key); err != nil {
		return err
	}
	infos, err := a.Store.Stat(c.ctx, key)
	if err != nil {
		return err
	}
	if held := infos[0].Type; held != store.Bitmap && held != store.Missing {
		return store.WrongType(key, store.Bitmap)
	}
	return c.answer(echo.Map{"count": infos[0].Count})
}

func (a *API) getBitmap(c *call) error {
	key, err := a.readableKey(c)
	if err != nil {
		return err
	}
	if !a.SharedStore {
		return c.breakOffOn(a.streamBitmap(c, key))
	}
	// Streaming reads each chunk twice, and in a shared store the two may differ.
	return c.sendLarge(bitmapMediaType, func() ([]byte, error) {
		bits := new(bitmap.Bitmap)
		if err := store.WalkBitmap(c.ctx, a.Store, key, func(part *bitmap.Bitmap) { bits.Merge(part) }); err != nil {
			return nil, err
		}
		return bits.AppendPortable(nil), nil
	})
}

// streamBitmap reads a snapshot once for the format's header, and again as the client takes the rest.
func (a *API) streamBitmap(c *call, key string) error {
	snapshot, err := a.Store.Bitmaps(c.ctx, key)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	chunks := snapshot.Chunks()
	if err := c.hold(min(len(chunks), 2)*chunkBytes + len(chunks)*headerBytesPerChunk); err != nil {
		return err
	}
	var readErr error
	parts := func(yield func(*bitmap.Bitmap) bool) {
		for _, chunk := range chunks {
			read, err := snapshot.Read(c.ctx, chunk, 0, 1)
			if readErr = cmp.Or(err, c.ctx.Err()); readErr != nil || !yield(read[0]) {
				return
			}
			runtime.Gosched()
		}
	}
	response := c.Response()
	for piece := range bitmap.PortablePieces(parts) {
		if readErr != nil {
			break
		}
		if !response.Committed {
			response.Header().Set(echo.HeaderContentType, bitmapMediaType)
			response.WriteHeader(http.StatusOK)
		}
		if _, err := response.Write(piece); err != nil {
			return err
		}
	}
	return readErr
}

// breakOffOn breaks the connection if an answer failed midway, so that half of it cannot pass for all.
func (c *call) breakOffOn(err error) error {
	if err != nil && c.Response().Committed {
		_ = http.NewResponseController(c.Response()).SetWriteDeadline(time.Now())
	}
	return err
}

func (a *API) mergeBitmap(c *call) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	body, err := c.body()
	if err != nil {
		return err
	}
	bits, err := bitmap.ParsePortable(body)
	if err != nil {
		return malformed("the body is not a bitmap in the Roaring portable format: %v", err)
	}
	return a.write(c, store.Change{Op: store.SetBits, Key: key, Bits: bits}, changedAndCount)
}
