package users

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/headcount/headcount/core/bitmap"
	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

// A site's dictionary is these records. Each value starts with the version, as a byte.
//
//	users/SITE            the next offset, in 4 bytes
//	user/SITE/ID          the user's offset, in 4 bytes
//	offset/SITE/OFFSET    the user's id; the offset is 8 hexadecimal digits
const (
	dictionaryVersion = 1

	maxUserSize = 256
	// assignedAtOnce bounds the time for which one addition holds the store's locks.
	assignedAtOnce = 2000
)

func userRecord(site, user string) string { return "user/" + site + "/" + user }

func offsetRecord(site string, offset uint32) string {
	return fmt.Sprintf("offset/%s/%08x", site, offset)
}

func encodeOffset(offset uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{dictionaryVersion}, offset)
}

var errDictionary = fmt.Errorf("a record of the user dictionary is not of version %d", dictionaryVersion)

func decodeOffset(value []byte) (uint32, error) {
	if len(value) != 5 || value[0] != dictionaryVersion {
		return 0, errDictionary
	}
	return binary.BigEndian.Uint32(value[1:]), nil
}

// CheckUser refuses an id that the site cannot have.
func CheckUser(site *sites.Site, user string) error {
	if site.HasIntegerIDs() {
		_, err := integerID(user)
		return err
	}
	if user == "" || len(user) > maxUserSize || !utf8.ValidString(user) || strings.ContainsFunc(user, unicode.IsControl) {
		return fault.New(wire.CodeMalformed, "user id %.40q must be 1 to %d bytes of text, with no control characters", user, maxUserSize)
	}
	return nil
}

func integerID(user string) (uint32, error) {
	id, err := strconv.ParseUint(user, 10, 32)
	if err != nil {
		return 0, fault.New(wire.CodeOutOfRange, "user id %.40q must be a whole number from 0 to %d on this site", user, uint32(math.MaxUint32))
	}
	return uint32(id), nil
}

// Offset returns a user's bit, or false if they have none yet.
func (a *Activity) Offset(ctx context.Context, site *sites.Site, user string) (offset uint32, known bool, err error) {
	offsets, missing, err := a.lookUp(ctx, site, []string{user})
	if err != nil {
		return 0, false, err
	}
	return offsets[0], len(missing) == 0, nil
}

// lookUp also returns the indexes of the users who have no offset.
func (a *Activity) lookUp(ctx context.Context, site *sites.Site, users []string) (offsets []uint32, missing []int, err error) {
	offsets, names := make([]uint32, len(users)), make([]string, 0, len(users))
	for i, user := range users {
		if site.HasIntegerIDs() {
			offsets[i], err = integerID(user)
		} else {
			names, err = append(names, userRecord(site.ID, user)), CheckUser(site, user)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	values, err := a.store.Lookup(ctx, names...)
	for i := 0; i < len(values) && err == nil; i++ {
		if values[i] == nil {
			missing = append(missing, i)
		} else {
			offsets[i], err = decodeOffset(values[i])
		}
	}
	return offsets, missing, err
}

// Assign returns each user's bit, and gives one to those who have none. One bad id fails them all.
func (a *Activity) Assign(ctx context.Context, site *sites.Site, users ...string) ([]uint32, error) {
	offsets, missing, err := a.lookUp(ctx, site, users)
	if err != nil {
		return nil, err
	}
	for indexes := range slices.Chunk(missing, assignedAtOnce) {
		some := make([]string, len(indexes))
		for i, index := range indexes {
			some[i] = users[index]
		}
		assigned, err := a.add(ctx, site, some)
		if err != nil {
			return nil, err
		}
		for i, index := range indexes {
			offsets[index] = assigned[i]
		}
	}
	return offsets, nil
}

func (a *Activity) add(ctx context.Context, site *sites.Site, users []string) ([]uint32, error) {
	if err := sites.ConfirmUserIDs(ctx, a.store, site); err != nil {
		return nil, err
	}
	a.assigning.Lock()
	defer a.assigning.Unlock()
	for {
		offsets, swaps, err := a.planAddition(ctx, site, users)
		if err != nil {
			return nil, err
		}
		if receipts, err := a.store.Apply(ctx, store.Batch{Swaps: swaps}); err != nil || receipts[0].Status == store.Applied {
			return offsets, err
		}
	}
}

func (a *Activity) planAddition(ctx context.Context, site *sites.Site, users []string) (offsets []uint32, swaps []store.Swap, err error) {
	head := store.Swap{Name: sites.UsersRecord(site.ID)}
	var next uint32
	if head.Old, err = a.store.Record(ctx, head.Name); err == nil && head.Old != nil {
		next, err = decodeOffset(head.Old)
	}
	if err != nil {
		return nil, nil, err
	}
	if next, err = a.skipOrphanedBits(ctx, site, next, len(users)); err != nil {
		return nil, nil, err
	}
	offsets, missing, err := a.lookUp(ctx, site, users)
	given := map[string]uint32{}
	for _, i := range missing {
		if _, repeated := given[users[i]]; !repeated {
			if next == math.MaxUint32 {
				return nil, nil, fault.New(wire.CodeOverQuota, "site %q has all the users that it may", site.ID)
			}
			swaps = append(swaps,
				store.Swap{Name: userRecord(site.ID, users[i]), Value: encodeOffset(next)},
				store.Swap{Name: offsetRecord(site.ID, next), Value: append([]byte{dictionaryVersion}, users[i]...)})
			given[users[i]] = next
			next++
		}
		offsets[i] = given[users[i]]
	}
	head.Value = encodeOffset(next)
	return offsets, append(swaps, head), err
}

// skipOrphanedBits keeps a newcomer from inheriting the history of a user whom a failover took from
// the dictionary, while their bits lived on in another shard.
func (a *Activity) skipOrphanedBits(ctx context.Context, site *sites.Site, next uint32, newcomers int) (uint32, error) {
	if !store.SplitsBatches(a.store) {
		return next, nil
	}
	if newcomers == 1 {
		if taken, err := a.store.Bits(ctx, next, seenKey(site.ID)); err != nil || !taken[0] {
			return next, err
		}
	}
	err := a.store.ViewBitmap(ctx, seenKey(site.ID), func(seen *bitmap.Bitmap) {
		if highest, ok := seen.Max(); ok {
			next = max(next, min(highest, math.MaxUint32-1)+1)
		}
	})
	return next, err
}

// Users returns the id behind each bit, or "" for one that stands for nobody.
func (a *Activity) Users(ctx context.Context, site *sites.Site, offsets []uint32) ([]string, error) {
	users, names := make([]string, len(offsets)), make([]string, 0, len(offsets))
	for i, offset := range offsets {
		if site.HasIntegerIDs() {
			users[i] = strconv.FormatUint(uint64(offset), 10)
		} else {
			names = append(names, offsetRecord(site.ID, offset))
		}
	}
	values, err := a.store.Lookup(ctx, names...)
	for i, value := range values {
		if value != nil && value[0] != dictionaryVersion {
			return nil, errDictionary
		} else if value != nil {
			users[i] = string(value[1:])
		}
	}
	return users, err
}
