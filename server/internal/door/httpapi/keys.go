package httpapi

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	defaultPage = "100"
	maxPage     = 1000
	// cursorMark versions cursors, and tells one from a key that is passed by mistake.
	cursorMark       = "c1."
	maxExpirySeconds = 100 * 365 * 24 * 60 * 60
	// lastMoment is the end of the year 9999 in Unix milliseconds. RFC 3339 has no later time.
	lastMoment     = 253_402_300_799_999
	maxExactDouble = 1<<53 - 1
)

type keyAnswer struct {
	Key string `json:"key"`
	// Bytes is the exact key, where JSON text cannot hold it.
	Bytes     []byte     `json:"key_base64,omitempty"`
	Type      store.Type `json:"type"`
	Count     int64      `json:"count"`
	Size      int64      `json:"size"`
	ExpiresAt *time.Time `json:"expires_at"`
	// These are exact where Count is too large for a double, and where ExpiresAt has been cut to lastMoment.
	CountText     string `json:"count_text,omitempty"`
	ExpiresAtText string `json:"expires_at_ms_text,omitempty"`
}

func describeKey(info store.Info) keyAnswer {
	answer := keyAnswer{Key: info.Key, Type: info.Type, Count: info.Count, Size: info.Size}
	if !utf8.ValidString(info.Key) {
		answer.Bytes = []byte(info.Key)
	}
	if info.Deadline != 0 {
		answer.ExpiresAt = new(time.UnixMilli(min(info.Deadline, lastMoment)).UTC())
	}
	if info.Deadline > lastMoment {
		answer.ExpiresAtText = strconv.FormatInt(info.Deadline, 10)
	}
	if info.Count > maxExactDouble || info.Count < -maxExactDouble {
		answer.CountText = strconv.FormatInt(info.Count, 10)
	}
	return answer
}

func (a *API) readableKey(c *call) (string, error) {
	key, err := c.key()
	if err != nil {
		return "", err
	}
	return key, a.Gate.MayRead(c.caller, key)
}

func (a *API) listKeys(c *call) error {
	if err := a.Gate.MayUsePrefix(c.caller, c.query.first("prefix"), false); err != nil {
		return err
	}
	limit, err := wholeNumber("limit", cmp.Or(c.query.first("limit"), defaultPage), 1, maxPage)
	if err != nil {
		return err
	}
	encoded, marked := strings.CutPrefix(cmp.Or(c.query.first("after"), cursorMark), cursorMark)
	after, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || !marked {
		return malformed("after must be the next cursor of an earlier page")
	}
	infos, err := a.Store.Scan(c.ctx, c.query.first("prefix"), string(after), int(limit)+1)
	if err != nil {
		return err
	}
	if len(infos) == 0 {
		c.query.warnOfWildcards(c.query.first("prefix"))
	}
	var next *string
	if len(infos) > int(limit) {
		infos = infos[:limit]
		next = new(cursorMark + base64.RawURLEncoding.EncodeToString([]byte(infos[limit-1].Key)))
	}
	keys := make([]keyAnswer, len(infos))
	for i, info := range infos {
		keys[i] = describeKey(info)
	}
	return c.answer(echo.Map{"keys": keys, "next": next})
}

func (a *API) getKey(c *call) error {
	key, err := a.readableKey(c)
	if err != nil {
		return err
	}
	infos, err := a.Store.Stat(c.ctx, key)
	if err != nil {
		return err
	}
	if infos[0].Type == store.Missing {
		return fault.New(wire.CodeNotFound, "there is no key %.80q", key)
	}
	return c.answer(describeKey(infos[0]))
}

func existed(result store.Result) echo.Map { return echo.Map{"existed": result.Changed} }

func (a *API) deleteKey(c *call) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	return a.write(c, store.Change{Op: store.Delete, Key: key}, existed)
}

func (a *API) expire(c *call) error {
	var body struct {
		Key     string          `json:"key"`
		Seconds json.RawMessage `json:"seconds"`
	}
	if err := c.decode(&body); err != nil {
		return err
	}
	change := store.Change{Op: store.Expire, Key: body.Key}
	if string(body.Seconds) != "null" {
		seconds, err := wholeNumber("seconds", string(body.Seconds), 1, maxExpirySeconds)
		if err != nil {
			return err
		}
		change.Deadline = time.Now().UnixMilli() + seconds*1000
	}
	return a.write(c, change, existed)
}
