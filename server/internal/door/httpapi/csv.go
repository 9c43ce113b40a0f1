package httpapi

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"
)

func (c siteCall) wantsCSV() (bool, error) { return c.either("format", "json", "csv") }

// writeCSV starts a download, or goes on with one.
func (c siteCall) writeCSV(report string, records [][]string) error {
	for _, record := range records {
		for i, cell := range record {
			// A spreadsheet would run such a cell as a formula.
			if strings.IndexAny(cell, "=+-@\t\r") == 0 {
				record[i] = "'" + cell
			}
		}
	}
	response := c.Response()
	if !response.Committed {
		response.Header().Set(echo.HeaderContentType, "text/csv; charset=utf-8")
		response.Header().Set(echo.HeaderContentDisposition, fmt.Sprintf(`attachment; filename="%s-%s.csv"`, c.site.ID, report))
		response.WriteHeader(http.StatusOK)
	}
	return csv.NewWriter(response).WriteAll(records)
}

// answerEither answers with a value as JSON, or with its records if the caller asks for CSV.
func (c siteCall) answerEither(value any, report string, records func() [][]string) error {
	if asCSV, err := c.wantsCSV(); err != nil {
		return err
	} else if asCSV {
		return c.writeCSV(report, records())
	}
	return c.answer(value)
}

func cells(values ...any) []string {
	record := make([]string, len(values))
	for i, value := range values {
		record[i] = fmt.Sprint(value)
	}
	return record
}
