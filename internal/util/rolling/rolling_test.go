package rolling

import (
	"testing"
	"time"
)

func TestMeanForgetsOldReadingsAndStaysSmall(t *testing.T) {
	var m Mean
	at := time.Unix(1e9, 0)
	if got := m.Or(7); got != 7 {
		t.Errorf("with no reading: %g", got)
	}
	for i := range 7200 {
		m = m.With(at.Add(time.Duration(i)*time.Second), float64(10*(i/5400)), time.Hour)
	}
	if got := m.Or(0); got != 5 || len(m) > bucketsPerWindow {
		t.Errorf("half an hour at 0 and half an hour at 10 gave %g, in %d buckets", got, len(m))
	}
	if got := m.With(at, 3, time.Hour).Or(0); got != 3 {
		t.Errorf("after the clock was set back: %g", got)
	}
}
