package users

// dayKey is the bitmap of those who did an event on a day, which is given as time.DateOnly.
func dayKey(site, event, day string) string { return "hc:" + site + ":active:" + event + ":" + day }

// seenKey is the bitmap of all who have ever done an event on a site.
func seenKey(site string) string { return "hc:" + site + ":users" }

// OnlineKey is the bitmap of a site's users who are online.
func OnlineKey(site string) string { return "hc:" + site + ":online" }

// erasingKey is the bitmap of the offsets that were lately taken out of a site's dictionary.
func erasingKey(site string) string { return "hc:" + site + ":erasing" }
