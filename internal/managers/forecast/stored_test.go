package forecast

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"
)

func marshal(t *testing.T, f *Forecaster) []byte {
	t.Helper()
	text, err := json.Marshal(f)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func unmarshal(t *testing.T, text []byte) *Forecaster {
	t.Helper()
	f := New(boot)
	if err := json.Unmarshal(text, f); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestARoundTripChangesNoAnswer(t *testing.T) {
	s, restarted := newSite(128), newSite(128)
	for range 20 {
		restarted.Forecaster = unmarshal(t, marshal(t, restarted.Forecaster))
		var want, got []int
		s.run(157*time.Minute, mixed, func() { want = append(want, s.keep(time.Hour)) })
		restarted.run(157*time.Minute, mixed, func() { got = append(got, restarted.keep(time.Hour)) })
		if !slices.Equal(got, want) {
			t.Fatalf("by %s it kept %v, want %v", s.now, got, want)
		}
	}
	if got, want := marshal(t, restarted.Forecaster), marshal(t, s.Forecaster); !bytes.Equal(got, want) {
		t.Errorf("it has learned\n%s\nwant\n%s", got, want)
	}
}

func TestTheStoredFormIsSmall(t *testing.T) {
	s := newSite(10_000)
	s.run(8*day, mixed)
	// With every list full and every fraction at its longest, this is the most that there can be.
	const long = 1.2345678e-6
	for i := range hoursInWeek {
		s.Week.Arrivals[i], s.Week.Hours[i] = long, long
	}
	for _, c := range s.Predictors.all() {
		if len(c.Histogram) > maxBins || len(s.Spares) > maxBlocks {
			t.Fatalf("%d marks and %d blocks", len(c.Histogram), len(s.Spares))
		}
		c.Histogram = slices.Repeat(histogram{{maxNodes, long}}, maxBins)
	}
	s.Spares = slices.Repeat([]block{{maxNodes, long}}, maxBlocks)
	if size := len(marshal(t, s.Forecaster)); size >= 16_000 {
		t.Errorf("%d bytes", size)
	}
}

// The file was written after nine days of shift(9, 7), at midnight. Later versions must go on reading it.
func TestReadsVersion1(t *testing.T) {
	text, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	f := unmarshal(t, text)
	night, noon := f.Keep(monday.Add(9*day+time.Hour), 64, patient), f.Keep(monday.Add(9*day+12*time.Hour), 64, patient)
	if night != 0 || noon < 8 {
		t.Errorf("keeps %d nodes at night and %d at noon", night, noon)
	}
}

func TestRefusesDamagedAndForeignText(t *testing.T) {
	s := newSite(64)
	s.run(day, mixed)
	before := marshal(t, s.Forecaster)
	for _, text := range []string{
		`{}`, `[]`, `7`, `{"last":["2024-01-01T00:00:00Z"],"now":3}`, `{"version":2}`, string(before[:len(before)/2]),
		`{"version":1,"demand":-1}`,
		`{"version":1,"nodes":9223372036854775807}`,
		`{"version":1,"seconds_watched":-3600}`,
		`{"version":1,"seen":"soon"}`,
		`{"version":1,"week":{"hours_watched":[-1]}}`,
		`{"version":1,"week":{"arrivals":[1e38]}}`,
		`{"version":1,"cues":{"usual_sizes":{"jobs_foretold":-10}}}`,
		`{"version":1,"cues":{"usual_sizes":{"memory":[{"nodes":2,"weight":0}]}}}`,
		`{"version":1,"cues":{"usual_sizes":{"memory":[{"nodes":2,"weight":1},{"nodes":1,"weight":1}]}}}`,
		`{"version":1,"demand":5,"spares":[{"up_to":3,"worth":1}]}`,
	} {
		if json.Unmarshal([]byte(text), s.Forecaster) == nil {
			t.Errorf("took %.80s", text)
		}
		if !bytes.Equal(marshal(t, s.Forecaster), before) {
			t.Fatalf("was changed by %.80s", text)
		}
	}
}

func TestDamageThatIsTakenDoesNoHarm(t *testing.T) {
	s := newSite(64)
	s.run(day, mixed)
	sound, taken := marshal(t, s.Forecaster), 0
	numbers := regexp.MustCompile(`[0-9][-+.e0-9]*`).FindAllIndex(sound, -1)
	// Those with commas change the length of a list.
	damage := []string{"0", "-1", "1", "1e-44", "1e12", "3e38", "16777216", "null", "1,1,1", "1]"}
	for range 600 {
		at := numbers[s.random.IntN(len(numbers))]
		damaged := newSite(64)
		if json.Unmarshal(slices.Concat(sound[:at[0]], []byte(damage[s.random.IntN(len(damage))]), sound[at[1]:]), damaged.Forecaster) != nil {
			continue
		}
		taken++
		damaged.now = s.now
		damaged.run(30*time.Minute, mixed, func() { checkAnswers(t, damaged) })
		marshal(t, damaged.Forecaster)
	}
	if taken < 100 {
		t.Errorf("only %d texts were taken, which is too few to tell", taken)
	}
}
