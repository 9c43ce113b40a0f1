package sites

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/headcount/headcount/core/wire"
	"github.com/headcount/headcount/server/internal/fault"
	"github.com/headcount/headcount/server/internal/store"
)

// storedSite gives a setting its default if the record is too old to have it.
type storedSite struct{ Site }

func (s *storedSite) UnmarshalJSON(data []byte) (err error) {
	s.Site = defaultSite("")
	s.stored = true
	if err = json.Unmarshal(data, &s.Site); err == nil {
		s.zone, err = time.LoadLocation(s.Timezone)
	}
	return err
}

var (
	storedFormat = store.JSON[storedSite](1)
	siteFormat   = store.Format[Site]{
		Encode: func(site Site) []byte { return storedFormat.Encode(storedSite{site}) },
		Decode: func(encoded []byte) (Site, error) {
			stored, err := storedFormat.Decode(encoded)
			return stored.Site, err
		},
	}
)

func tableOf(records store.Records) store.Table[Site] {
	return store.NewTable(records, "site/", siteFormat)
}

// load returns nil if there is no such site.
func load(ctx context.Context, table store.Table[Site], id string) (*Site, error) {
	row, err := table.Get(ctx, id)
	if err != nil || !row.Exists() {
		return nil, nameVersion(err)
	}
	return &row.Value, nil
}

// nameVersion tells the caller of a site that a newer server has written, since a retry cannot help.
func nameVersion(err error) error {
	if _, ok := errors.AsType[store.VersionError](err); ok {
		return fault.New(wire.CodeUnsupported, "%v", err)
	}
	return err
}

func checkSize(site Site) error {
	if len(siteFormat.Encode(site)) > store.MaxRecord {
		return fault.New(wire.CodeTooLarge, "a site's settings may take at most %d bytes", store.MaxRecord)
	}
	return nil
}
