package bots

import (
	"strconv"
	"testing"
)

const chrome = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

func TestUserAgents(t *testing.T) {
	t.Parallel()
	const headless = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/140.0.0.0 Safari/537.36"
	for agent, want := range map[string]bool{
		chrome: false,
		"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0":                                                                  false,
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1": false,
		"Mozilla/5.0 (Linux; Android 10; CUBOT X30) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0.0.0 Mobile Safari/537.36":                 false,
		"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)":                                                                true,
		"curl/8.5.0": true,
		"":           true,
		headless:     true,
	} {
		for _, attempt := range []string{"first", "cached"} {
			if Is(agent) != want || IsHeadless(agent) != (agent == headless) {
				t.Errorf("%q, %s: bot %t, headless %t", agent, attempt, Is(agent), IsHeadless(agent))
			}
		}
	}
}

func BenchmarkUnseenUserAgent(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		Is(chrome + strconv.Itoa(i))
	}
}
