package timetext

import "time"

// Forever is the end of something that has no date, such as a lease that only its program ends.
var Forever = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

// Short formats a time for a message. It leaves out the seconds, so that nodes which failed together share a line.
func Short(t time.Time) string {
	if !t.Before(Forever) {
		return "further notice"
	}
	return t.Local().Format("Jan 2 15:04")
}
