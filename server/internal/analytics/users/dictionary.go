package users

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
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
	// noOffset is given to nobody. A site whose counter reaches it is full.
	noOffset = math.MaxUint32
	// Up to maxProbedBits are read one by one, probesAtOnce at a time, instead of a whole bitmap.
	maxProbedBits, probesAtOnce = 512, 16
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

// add shares a commit with the site's other newcomers.
func (a *Activity) add(ctx context.Context, site *sites.Site, users []string) ([]uint32, error) {
	offsets, err := a.additions.Do(ctx, site.ID, users, func(ctx context.Context, all []string) ([]uint32, error) {
		if err := sites.ConfirmUserIDs(ctx, a.store, site); err != nil {
			return nil, err
		}
		for {
			offsets, swaps, err := a.planAddition(ctx, site, all)
			if err != nil || len(swaps) == 0 {
				return offsets, err
			}
			if swapped, err := a.store.Swap(ctx, swaps...); swapped || err != nil {
				return offsets, err
			}
		}
	})
	if slices.Contains(offsets, noOffset) {
		return nil, fault.New(wire.CodeOverQuota, "site %q has all the users that it may", site.ID)
	}
	return offsets, err
}

// planAddition gives noOffset to the users for whom there is no room.
func (a *Activity) planAddition(ctx context.Context, site *sites.Site, users []string) (offsets []uint32, swaps []store.Swap, err error) {
	// The counter is read first, so that its swap vouches for who is missing.
	counters := sites.UserCounters(a.store)
	counter, err := counters.Get(ctx, site.ID)
	if err != nil {
		return nil, nil, err
	}
	offsets, missing, err := a.lookUp(ctx, site, users)
	if err != nil || len(missing) == 0 {
		return offsets, nil, err
	}
	next, err := a.skipOrphanedBits(ctx, site, counter.Value, len(missing))
	if err != nil {
		return nil, nil, err
	}
	byID, byOffset, given := a.offsetsOf(site.ID), a.idsOf(site.ID), make(map[string]uint32, len(missing))
	for _, i := range missing {
		if _, repeated := given[users[i]]; !repeated {
			given[users[i]] = next
			if next != noOffset {
				swaps = append(swaps, byID.Insert(users[i], next), byOffset.Insert(offsetID(next), users[i]))
				next++
			}
		}
		offsets[i] = given[users[i]]
	}
	return offsets, append(swaps, counters.Replace(counter, next)), nil
}

// skipOrphanedBits keeps a newcomer from inheriting the history of a user whom a failover took from
// the dictionary, while their bits lived on in another shard.
func (a *Activity) skipOrphanedBits(ctx context.Context, site *sites.Site, next uint32, newcomers int) (uint32, error) {
	if !a.store.Traits().SplitsBatches {
		return next, nil
	}
	if newcomers <= maxProbedBits {
		if taken, err := a.anyTaken(ctx, site, next, min(uint32(newcomers), noOffset-next)); err != nil || !taken {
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

// anyTaken reports whether any of count bits, from first on, has been a user's.
func (a *Activity) anyTaken(ctx context.Context, site *sites.Site, first, count uint32) (bool, error) {
	var taken atomic.Bool
	var probes sync.WaitGroup
	errs := make([]error, min(count, probesAtOnce))
	for probe := range errs {
		probes.Go(func() {
			for i := uint32(probe); i < count && errs[probe] == nil; i += probesAtOnce {
				var set []bool
				if set, errs[probe] = a.store.Bits(ctx, first+i, sites.UsersKey(site.ID)); errs[probe] == nil && set[0] {
					taken.Store(true)
				}
			}
		})
	}
	probes.Wait()
	return taken.Load(), cmp.Or(errs...)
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
