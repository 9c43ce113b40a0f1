package fromlog

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

type caddyLine struct {
	Time    json.RawMessage `json:"ts"`
	Logger  string          `json:"logger"`
	Status  int             `json:"status"`
	Request struct {
		ClientIP string `json:"client_ip"`
		RemoteIP string `json:"remote_ip"`
		// RemoteAddr is from before Caddy 2.5.
		RemoteAddr string `json:"remote_addr"`
		Method     string `json:"method"`
		Host       string `json:"host"`
		URI        string `json:"uri"`
		Headers    struct {
			Agent    [1]string `json:"User-Agent"`
			Referrer [1]string `json:"Referer"`
		} `json:"headers"`
	} `json:"request"`
}

func parseCaddy(line string) (request, Cause) {
	var entry caddyLine
	if err := json.Unmarshal([]byte(line), &entry); err != nil {
		if !strings.HasSuffix(line, "}") {
			return request{}, cutShort
		}
		return request{}, unknownFormat
	}
	// Other loggers repeat requests that the access log has too.
	if entry.Request.Method == "" || entry.Logger != "" && !strings.HasPrefix(entry.Logger, "http.log.access") {
		return request{}, notHTTP
	}
	logged, timestamp := entry.Request, strings.Trim(string(entry.Time), `"`)
	return request{
		host: logged.Host, address: cmp.Or(logged.ClientIP, logged.RemoteIP, logged.RemoteAddr),
		method: logged.Method, target: logged.URI, status: entry.Status,
		referrer: logged.Headers.Referrer[0], agent: cmp.Or(logged.Headers.Agent[0], absent),
		timestamp: timestamp, time: caddyTime(timestamp),
	}, ""
}

// caddyTime reads those of Caddy's time formats that name a moment, and is zero for the rest.
func caddyTime(timestamp string) time.Time {
	if number, err := strconv.ParseFloat(timestamp, 64); err == nil {
		for _, perSecond := range []float64{1, 1e3, 1e9} {
			if seconds := number / perSecond; seconds > 0 && seconds < 1e10 {
				return time.Unix(int64(seconds), 0)
			}
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", commonTime} {
		if moment, err := time.Parse(layout, timestamp); err == nil {
			return moment
		}
	}
	return time.Time{}
}
