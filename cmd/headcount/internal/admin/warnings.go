package admin

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"
)

// shown keeps an import of many requests from repeating one warning.
var shown sync.Map

// showWarnings prints the warnings of an answer to standard error.
func showWarnings(answer []byte) {
	var fields struct{ Warnings []string }
	_ = json.Unmarshal(answer, &fields) // an answer of another shape has none
	for _, warning := range fields.Warnings {
		if _, repeated := shown.LoadOrStore(warning, true); !repeated {
			fmt.Fprintln(os.Stderr, "Warning:", warning)
		}
	}
}
