package accounts

import (
	"testing"
	"time"
)

func TestAWindowKeepsItsWorstReadingAndItsRealEnd(t *testing.T) {
	at := func(minute int) time.Time { return time.Date(2027, 1, 4, 16, minute, 0, 0, time.UTC) }
	peaks := CapPeaks{}
	for _, p := range []CapPeak{{Watts: 900, Peak: 800, At: at(1)}, {Watts: 500, Peak: 490, At: at(2)}, {Watts: 500, Peak: 400, At: at(3)}, {Watts: 5, At: at(4)}} {
		p.Cap, p.From, p.Until = "c", at(0), at(30)
		peaks.Add(p)
		if ended := peaks.EndedEarly([]CapPeak{p}, p.At); len(ended) > 0 {
			t.Errorf("an open window has ended: %v", ended)
		}
	}
	for _, minute := range []int{5, 6} {
		for _, p := range peaks.EndedEarly(nil, at(minute)) {
			peaks.Add(p)
		}
	}
	if got, want := peaks.ByWindow(), (CapPeak{Cap: "c", From: at(0), Until: at(5), Watts: 500, Peak: 490, At: at(2)}); len(got) != 1 || got[0] != want {
		t.Errorf("got %v", got)
	}
}
