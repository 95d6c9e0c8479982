package steering

import (
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
)

const rejected = "rejected"

func TestStrategiesByHand(t *testing.T) {
	// The free shares are 3/4, 4/6, 1/2 and 1/4, so a is offered the request first.
	const four = "a:ooo- b:oooo-- c:oo-- d:o---"
	twoStage := using(LeastDisruptive, Outright)
	for _, c := range []struct {
		name, before string
		settings     func(*Settings)
		count        int
		after        string
	}{
		{"a group that has enough changes nothing", four, twoStage, 3, "a:***- b:oooo-- c:oo-- d:o---"},
		{"none", four, using(None, HandBack), 5, rejected},
		{"dominate takes from the lowest", four, using(Dominate, Outright), 5, "a:*****- b:oooo-- c:o-- d:---"},
		{"best_fit takes the lender that fits", four, using(BestFit, Outright), 5, "a:*****- b:oooo-- c:-- d:o---"},
		{"best_fit empties the largest first", four, using(BestFit, Outright), 8, "a:********- b:-- c:oo-- d:---"},
		{"balanced levels what is left", four, using(Balanced, Outright), 7, "a:*******- b:o-- c:o-- d:o---"},
		{"win_win lowers no lender's index", four, using(WinWin, HandBack), 5, rejected},
		{"win_win takes from a group that stays all free", "a:oo b:ooo- c:ooo", using(WinWin, Outright), 4, "a:**** b:ooo- c:o"},
		{"win_win takes from a group that is better smaller", "a:oo b:oooo---- c:o-", func(s *Settings) {
			using(WinWin, Outright)(s)
			s.Weights, s.FavouredSize = Vector{ManagementCost: 1}, Small
		}, 4, "a:**** b:oo---- c:o-"},

		{"two stages borrow from the fewest", four, twoStage, 6, "a:******- b:o-- c:oo-- d:o---"},
		{"two stages split when most is borrowed", four, twoStage, 7, "a:- b:-- c:oo-- d:o--- +1:*******"},
		{"two stages merge when lenders cannot spare enough", "a:oo b:ooo c:ooo", twoStage, 7, "a:*******o"},
		{"a merger leaves min_groups", "a:oo b:ooo c:ooo", func(s *Settings) { twoStage(s); s.MinGroups = 2 }, 7, rejected},
		{"a merger is with one group if that will do", "a:oo b:o c:o", twoStage, 3, "a:*** c:o"},

		{"a lender of all that it has is gone", "a:oo b:oo c:oo d:oo", using(Dominate, Outright), 5, "a:***** c:o d:oo"},

		{"switches borrow groups", "a:oo b:o- | c:o- d:o- e:--", twoStage, 4, "a:**** b:- c:- | d:o- e:--"},
		{"switches split", "a:oo b:-- | c:o- d:o- e:o- f:------", func(s *Settings) { twoStage(s); s.SwitchSize = 3 }, 5, "b:-- | f:------ | a:***** c:- d:- e:-"},
		{"switches merge", "a:oo | b:o-", twoStage, 3, "a:*** b:-"},
		{"switches dominate", "a:oo | b:o- c:-- | d:o-", using(Dominate, Outright), 3, "a:*** b:- | c:-- | d:o-"},
		{"switches balance", "a:oo | b:o- c:o- | d:o- e:o-", using(Balanced, Outright), 4, "a:**** b:- d:- | c:o- | e:o-"},
		{"switches fit", "a:oo | b:oo- c:-- | d:o- e:--", using(BestFit, Outright), 3, "a:*** d:- | b:oo- c:-- | e:--"},
		{"switches win together", "a:oo | b:oo c:oo", using(WinWin, Outright), 3, "a:*** b:o | c:oo"},
		{"fixed switches", "a:oo | b:oo", func(s *Settings) { s.SwitchStrategy = None }, 3, rejected},
		{"a switch gives back what did not help", "a:oo | b:oo c:oo", func(s *Settings) { s.GroupStrategy = None }, 3, rejected},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, want := sketchOf(t, c.before, c.settings), c.after
			if want == rejected {
				want = c.before
			}
			if _, err := s.request(c.count); (err != nil) != (c.after == rejected) || s.String() != want {
				t.Errorf("got %s (%v), want %s", s, err, c.after)
			}
		})
	}
}

func TestDominateSparesThoseThatOutrank(t *testing.T) {
	s := sketchOf(t, "a:ooo b:o- c:o--", using(Dominate, Outright))
	s.updateTallies(s.readings)
	sw := s.cell.children[0].children[0]
	for count, wantLoans := range map[int]int{2: 1, 3: 0} {
		r := &routing{Tree: s.Tree, Request: Request{Count: count}}
		if d := r.negotiate(sw, sw.children[1]); len(d.loans) != wantLoans || wantLoans > 0 && d.loans[0].from.name != "c" {
			t.Errorf("for %d nodes, b got %+v", count, d.loans)
		}
	}
}

func TestMergeWith(t *testing.T) {
	// Neither lender can spare its only group, and either would do.
	for mostFree, want := range map[bool]string{false: "switch s1 merged with s3", true: "switch s1 merged with s2"} {
		s := sketchOf(t, "a:oooo | b:ooo- | c:oo--", func(s *Settings) { s.MergeWithMostFree = mostFree })
		if grant, err := s.request(5); err != nil || grant.Changes[0] != want {
			t.Errorf("got %q (%v), want %s", grant.Changes, err, want)
		}
	}
}

func TestOvergrownPartsSplit(t *testing.T) {
	s := sketchOf(t, "a:oo b:oo c:oo d:oo", using(Dominate, Outright))
	if _, err := s.request(8); err != nil || s.String() != "a:********" {
		t.Fatalf("got %s (%v)", s, err)
	}
	s.readings, s.granted = slices.Repeat([]Reading{{Free: true}}, 8), map[fleet.NodeID]bool{}
	if _, err := s.request(1); err != nil || s.String() != "a:*ooo +1:oooo" {
		t.Errorf("the group became %s (%v)", s, err)
	}

	s = sketchOf(t, "a:o- b:oo c:o- d:o-", func(s *Settings) { s.SwitchSize = 1 })
	if _, err := s.request(1); err != nil || s.String() != "a:o- b:*o | c:o- d:o-" {
		t.Errorf("the switch became %s (%v)", s, err)
	}
}
