package forecast

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	boot = 5 * time.Minute
	day  = 24 * time.Hour
	// patient is enough for a rhythm alone to wake nodes, at the six jobs an hour of shift.
	patient = 2 * time.Hour
)

var (
	monday    = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	patiences = []time.Duration{-time.Hour, 0, time.Minute, 10 * time.Minute, time.Hour, 8 * time.Hour, 1<<63 - 1}
)

// site calls a Forecaster as a manager does, a minute at a time. Its jobs never wait.
type site struct {
	*Forecaster
	now    time.Time
	nodes  int
	demand int
	ends   map[time.Time]int
	random *rand.Rand
}

// arrivals returns the size and the minutes of the job that arrives in this minute, or zeros.
type arrivals func(*site) (size, minutes int)

func newSite(nodes int) *site {
	return &site{Forecaster: New(boot), now: monday, nodes: nodes, ends: map[time.Time]int{}, random: rand.New(rand.NewPCG(1, 2))}
}

// run calls each of checks after every minute.
func (s *site) run(length time.Duration, next arrivals, checks ...func()) {
	for range length / time.Minute {
		s.now = s.now.Add(time.Minute)
		s.demand -= s.ends[s.now]
		delete(s.ends, s.now)
		size, minutes := next(s)
		s.demand += size
		if size > 0 {
			s.ends[s.now.Add(time.Duration(minutes)*time.Minute)] += size
		}
		s.See(s.now, min(s.demand, s.nodes))
		s.keep(time.Hour)
		for _, check := range checks {
			check()
		}
	}
}

func (s *site) keep(patience time.Duration) int { return s.Keep(s.now, s.nodes, patience) }

func quiet(*site) (size, minutes int) { return 0, 0 }

// mixed has jobs of every size up to a quarter of the machine, which now and then fill it.
func mixed(s *site) (size, minutes int) {
	if s.random.IntN(8) > 0 {
		return 0, 0
	}
	return 1 + s.random.IntN(s.nodes/4), 1 + s.random.IntN(60)
}

// shift has short jobs of 8 nodes for eight hours from an hour, on the first days of each week.
func shift(from, days int) arrivals {
	return func(s *site) (size, minutes int) {
		since := s.now.Sub(monday) - time.Duration(from)*time.Hour
		if since < 0 || since%day >= 8*time.Hour || int(since/day)%7 >= days || s.random.IntN(10) > 0 {
			return 0, 0
		}
		return 8, 2
	}
}

func TestLearnsADailyRhythmInAnyZone(t *testing.T) {
	for _, from := range []int{1, 9, 20} {
		s := newSite(64)
		s.run(9*day+time.Duration(from-5)*time.Hour, shift(from, 7))
		if kept := s.keep(patient); kept != 0 {
			t.Errorf("work from %d:00: keeps %d nodes five hours before", from, kept)
		}
		// No job has come for 16 hours, so only the hour can tell.
		s.run(5*time.Hour+30*time.Minute, quiet)
		if kept := s.keep(patient); kept < 8 || kept > 16 {
			t.Errorf("work from %d:00: keeps %d nodes as work begins, want enough for a job or two", from, kept)
		}
	}
}

func TestLearnsTheWeekend(t *testing.T) {
	keptAtNoon := func(into time.Duration) int {
		s := newSite(64)
		s.run(21*day+into, shift(9, 5))
		s.run(12*time.Hour, quiet)
		return s.keep(patient)
	}
	if thursday, sunday := keptAtNoon(3*day), keptAtNoon(6*day); thursday < 8 || sunday != 0 {
		t.Errorf("keeps %d nodes on Thursday and %d on Sunday, want at least 8 and none", thursday, sunday)
	}
}

func TestKeepsWholeJobsOnAnySizeOfMachine(t *testing.T) {
	for _, nodes := range []int{16, 10_000} {
		s := newSite(nodes)
		s.run(day, func(s *site) (size, minutes int) {
			if s.now.Minute()%10 == 1 {
				return 7, 3
			}
			return 0, 0
		})
		if kept := s.keep(time.Hour); kept != 7 {
			t.Errorf("keeps %d of %d nodes between jobs of 7", kept, nodes)
		}
	}
}

func TestKeepsSparesAboveALongJob(t *testing.T) {
	s := newSite(128)
	small := func(s *site) (size, minutes int) {
		if s.random.IntN(10) == 0 {
			return 2, 1
		}
		return 0, 0
	}
	s.run(2*day, small)
	s.run(time.Minute, func(*site) (size, minutes int) { return 100, 600 })
	if kept := s.keep(time.Hour); kept < 102 || kept > 110 {
		t.Errorf("keeps %d nodes, want a few above the 100 that were never needed before", kept)
	}
}

func TestTrustsTheCueThatIsRight(t *testing.T) {
	// Each job is run again two minutes after it ends, five times over. Its size says nothing of the next series.
	s, size := newSite(64), 0
	s.run(7*day, func(s *site) (int, int) {
		minute := int(s.now.Sub(monday).Minutes()) % 300
		if minute == 1 {
			size = 1 + s.random.IntN(64)
		}
		if minute%32 == 1 && minute < 6*32 {
			return size, 30
		}
		return 0, 0
	})
	for i, c := range s.Predictors.all() {
		if best := &s.Predictors.JustLeft; c != best && c.trust() > best.trust()/2 {
			t.Errorf("cue %d has a trust of %.2f, and that for reruns only %.2f", i, c.trust(), best.trust())
		}
	}
}

func TestLetsGoWhenJobsStop(t *testing.T) {
	s := newSite(64)
	if kept := s.keep(time.Hour); kept != 0 {
		t.Errorf("keeps %d nodes before any job", kept)
	}
	s.run(2*day, mixed)
	s.run(time.Hour, quiet)
	if s.keep(time.Hour) == 0 {
		t.Error("keeps nothing an hour after two busy days")
	}
	s.run(7*day, quiet)
	if kept := s.keep(time.Hour); kept != 0 {
		t.Errorf("keeps %d nodes after a week with no job", kept)
	}
}

// checkAnswers holds what is true of any answer, whatever has been learned.
func checkAnswers(t *testing.T, s *site) {
	t.Helper()
	least := min(s.demand, s.nodes)
	for _, patience := range patiences {
		kept := s.keep(patience)
		if kept < least || kept > s.nodes || patience <= 0 && kept != least {
			t.Fatalf("at %s, keeps %d of %d nodes for a demand of %d and a patience of %s; less patience kept %d", s.now, kept, s.nodes, s.demand, patience, least)
		}
		least = kept
	}
}

func TestAnswersAreInBoundsAndRiseWithPatience(t *testing.T) {
	for _, nodes := range []int{4, 128, 10_000} {
		s, rose := newSite(nodes), false
		s.run(3*day, mixed, func() {
			checkAnswers(t, s)
			rose = rose || s.keep(8*time.Hour) > s.keep(10*time.Minute)
		})
		if !rose {
			t.Errorf("patience makes no difference on %d nodes", nodes)
		}
	}
}

func TestFollowsTheNodeCount(t *testing.T) {
	s := newSite(128)
	for _, nodes := range []int{128, 8, 1000} {
		s.nodes = nodes
		most := 0
		s.run(day, mixed, func() {
			checkAnswers(t, s)
			most = max(most, s.keep(time.Hour)-s.demand)
		})
		if most < nodes/8 {
			t.Errorf("keeps at most %d spares of %d nodes", most, nodes)
		}
	}
	for _, nodes := range []int{0, -1} {
		if kept := s.Keep(s.now, nodes, time.Hour); kept != 0 {
			t.Errorf("keeps %d of %d nodes", kept, nodes)
		}
	}
}

func TestAGapEndsTheSessionButNotTheHabits(t *testing.T) {
	for _, c := range []struct {
		gap         time.Duration
		least, most int
	}{{60 * day, 8, 16}, {60*day + 12*time.Hour, 0, 0}} {
		s := newSite(64)
		s.run(9*day+12*time.Hour, shift(9, 7))
		s.run(time.Minute, func(*site) (size, minutes int) { return 50, 1 })
		s.run(5*time.Minute, quiet)
		s.now = s.now.Add(c.gap)
		if kept := s.keep(patient); kept < c.least || kept > c.most {
			t.Errorf("keeps %d nodes after %s, want %d to %d", kept, c.gap, c.least, c.most)
		}
	}
}

func TestAClockThatStepsBack(t *testing.T) {
	s := newSite(64)
	s.run(9*day+17*time.Hour, shift(9, 7))
	s.run(5*time.Minute, quiet)
	before := s.keep(time.Hour)
	s.now = s.now.Add(-364 * day)
	if after := s.keep(time.Hour); after != before || before == 0 {
		t.Errorf("keeps %d nodes, and %d before the step", after, before)
	}
	s.run(10*time.Hour, quiet)
	if kept := s.keep(time.Hour); kept != 0 {
		t.Errorf("keeps %d nodes at night, as if time had stood still", kept)
	}
}

func TestANodeMustBeWorthMoreToWakeThanToStayOn(t *testing.T) {
	const worth = 60
	fresh := []block{{UpTo: 10, Worth: worth}}
	for name, c := range map[string]struct {
		held []block
		busy int
		want float32
	}{
		"was off":             {nil, 0, worth / hysteresis},
		"was busy":            {nil, 10, worth},
		"was within the band": {[]block{{10, worth - 1}}, 0, worth - 1},
		"was worth more":      {[]block{{10, worth + 1}}, 0, worth},
		"was worth much less": {[]block{{10, 1}}, 0, worth / hysteresis},
	} {
		if got := smooth(c.held, fresh, 0, c.busy, day); len(got) != 1 || got[0] != (block{10, c.want}) {
			t.Errorf("%s: got %v, want a worth of %v", name, got, c.want)
		}
	}
	if got := smooth([]block{{10, 2 * worth}}, fresh, 0, 0, time.Minute)[0].Worth; got < 1.5*worth || got >= 2*worth {
		t.Errorf("a minute after its worth halved to %d it is held at %v", worth, got)
	}
}

func TestASpareIsValuedWithTheRestOfItsJob(t *testing.T) {
	o := outlook{demand: 10, jobSize: 1}
	o.predictors[0] = expectation{bins: histogram{{1, 8}, {4, 1}, {5, 7}, {25, 2}}, base: 10, rate: 1, trust: 1}
	got, want := o.blocks(nil, 0), []block{{11, 8}, {15, 2}, {35, 0.1}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
