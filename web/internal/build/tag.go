package main

import (
	"fmt"
	"io"
	"path"
	"strconv"

	"github.com/evanw/esbuild/pkg/api"
)

const (
	tagFile = "headcount.js"
	// maxTagBytes bounds the gzipped loader, which every page runs before it is idle.
	maxTagBytes = 3000
	// tagTarget, with import(), is what the oldest browsers in docs/reference/tag.md can parse.
	tagTarget = api.ES2017
)

// addTag adds the loader, and under assets/ the part of the SDK that it imports later.
func (f files) addTag(web, hashedModule string) error {
	client, err := bundle(web, "tag/sdk-client.ts", map[string]string{"HASHED_MODULE": strconv.Quote(path.Base(hashedModule))})
	if err != nil {
		return err
	}
	constants := map[string]string{"HASHED_SDK_CLIENT": strconv.Quote(f.addHashed("tag.js", client))}
	f[tagFile], err = bundleAs(api.FormatIIFE, tagTarget, web, "tag/index.ts", constants)
	return err
}

func (f folder) checkTagSize(out io.Writer) error {
	found, err := f.read()
	if err != nil {
		return err
	}
	gzipped := len(found[tagFile+".gz"])
	if gzipped > maxTagBytes {
		return fmt.Errorf("%s is %d bytes gzipped, over the limit of %d", tagFile, gzipped, maxTagBytes)
	}
	_, err = fmt.Fprintf(out, "%s: %d bytes, %d with gzip (limit %d)\n", tagFile, len(found[tagFile]), gzipped, maxTagBytes)
	return err
}
