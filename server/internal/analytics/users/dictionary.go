package users

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/sites"
	"github.com/headcount/headcount/server/internal/store"
)

const (
	maxUserSize = 256
	// assignedAtOnce bounds the time for which one addition holds the store's locks.
	assignedAtOnce = 2000
)

var (
	offsetFormat = store.Fixed[uint32](1)
	idFormat     = store.Text(1)
)

// offsetsOf is one half of a site's dictionary: each user's bit, by their id.
func (a *Activity) offsetsOf(site string) store.Table[uint32] {
	return store.NewTable(a.store, "user/"+site+"/", offsetFormat)
}

// idsOf is the other half: each user's id, by the offsetID of their bit.
func (a *Activity) idsOf(site string) store.Table[string] {
	return store.NewTable(a.store, "offset/"+site+"/", idFormat)
}

func offsetID(offset uint32) string { return fmt.Sprintf("%08x", offset) }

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
	offsets = make([]uint32, len(users))
	for i, user := range users {
		if site.HasIntegerIDs() {
			offsets[i], err = integerID(user)
		} else {
			err = CheckUser(site, user)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if site.HasIntegerIDs() {
		return offsets, nil, nil
	}
	rows, err := a.offsetsOf(site.ID).GetAll(ctx, users)
	for i, row := range rows {
		offsets[i] = row.Value
		if !row.Exists() {
			missing = append(missing, i)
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
		if swapped, err := a.store.Swap(ctx, swaps...); swapped || err != nil {
			return offsets, err
		}
	}
}

func (a *Activity) planAddition(ctx context.Context, site *sites.Site, users []string) (offsets []uint32, swaps []store.Swap, err error) {
	counters := sites.UserCounters(a.store)
	counter, err := counters.Get(ctx, site.ID)
	if err != nil {
		return nil, nil, err
	}
	next, err := a.skipOrphanedBits(ctx, site, counter.Value, len(users))
	if err != nil {
		return nil, nil, err
	}
	offsets, missing, err := a.lookUp(ctx, site, users)
	given := map[string]uint32{}
	for _, i := range missing {
		if _, repeated := given[users[i]]; !repeated {
			if next == math.MaxUint32 {
				return nil, nil, fault.New(wire.CodeOverQuota, "site %q has all the users that it may", site.ID)
			}
			swaps = append(swaps, a.offsetsOf(site.ID).Insert(users[i], next), a.idsOf(site.ID).Insert(offsetID(next), users[i]))
			given[users[i]] = next
			next++
		}
		offsets[i] = given[users[i]]
	}
	return offsets, append(swaps, counters.Replace(counter, next)), err
}

// skipOrphanedBits keeps a newcomer from inheriting the history of a user whom a failover took from
// the dictionary, while their bits lived on in another shard.
func (a *Activity) skipOrphanedBits(ctx context.Context, site *sites.Site, next uint32, newcomers int) (uint32, error) {
	if !a.store.Traits().SplitsBatches {
		return next, nil
	}
	if newcomers == 1 {
		if taken, err := a.store.Bits(ctx, next, sites.UsersKey(site.ID)); err != nil || !taken[0] {
			return next, err
		}
	}
	seen, err := a.store.Bitmaps(ctx, sites.UsersKey(site.ID))
	if err != nil {
		return next, err
	}
	defer seen.Close()
	for _, chunk := range slices.Backward(seen.Chunks()) {
		parts, err := seen.Read(ctx, chunk, 0, 1)
		if err != nil {
			return next, err
		}
		if highest, ok := parts[0].Max(); ok {
			return max(next, min(highest, math.MaxUint32-1)+1), nil
		}
	}
	return next, nil
}

// Users returns the id behind each bit, or "" for one that stands for nobody.
func (a *Activity) Users(ctx context.Context, site *sites.Site, offsets []uint32) ([]string, error) {
	users := make([]string, len(offsets))
	if site.HasIntegerIDs() {
		for i, offset := range offsets {
			users[i] = strconv.FormatUint(uint64(offset), 10)
		}
		return users, nil
	}
	ids := make([]string, len(offsets))
	for i, offset := range offsets {
		ids[i] = offsetID(offset)
	}
	rows, err := a.idsOf(site.ID).GetAll(ctx, ids)
	for i, row := range rows {
		users[i] = row.Value
	}
	return users, err
}
