package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

func TestEntriesPairUp(t *testing.T) {
	for journal, want := range map[string]string{
		"begun off, done off":                                   "off done",
		"begun cut, failed cut":                                 "cut failed",
		"begun off, begun cut, done off":                        "off done, cut done",
		"begun off, begun cut, done cut":                        "off unfinished, cut done",
		"begun off, begun cut, done cut, skipped off":           "off unfinished, cut done, off skipped",
		"begun off, begun off, begun cut, done off":             "off unfinished, off done, cut done",
		"begun off, begun cut, begun cut, done cut":             "off unfinished, cut unfinished, cut done",
		"begun cut, begun cut, done cut":                        "cut unfinished, cut done",
		"begun on, begun cut, done cut":                         "on unfinished, cut done",
		"begun cut, begun off, done off":                        "cut unfinished, off done",
		"begun off, done fallback, failed off":                  "off failed, fallback done",
		"begun cut, done fallback, done cut":                    "cut done, fallback done",
		"begun off, begun drain, done drain, done off, done on": "off done, drain done, on done",
	} {
		p := newPairing(HistoryQuery{}.picks)
		for i, text := range strings.Split(journal, ", ") {
			event, action, _ := strings.Cut(text, " ")
			p.add(state.Entry{User: fmt.Sprint("user", i), Node: "a", Action: action, Event: state.Event(event)})
		}
		var got []string
		for _, deed := range p.deeds {
			got = append(got, deed.Action+" "+deed.Result)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: got %q, want %s", journal, got, want)
		}
	}
}

// randomJournal has entries in any order of events, a minute apart. The user "guest" has no steps, and "admin" has few.
func randomJournal(start time.Time, length int) (changes []state.Change) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i := range length {
		entry := state.Entry{
			Time: start.Add(time.Duration(i) * time.Minute), User: pick("root", "cron"), Node: pick("a", "b", "old", "gone", ""), Detail: fmt.Sprint(i),
			Action: pick("on", "off", "off", "cut", "drain", "hold", "fallback"), Event: state.Event(pick("begun", "begun", "done", "failed")),
		}
		if !slices.Contains(begunActions, entry.Action) {
			entry.User, entry.Event = pick("root", "guest"), state.Done
		} else if entry.Node == "b" && i%3 == 0 {
			entry.User = "admin"
		}
		changes = append(changes, state.Change{Entry: &entry})
	}
	return changes
}

func TestANarrowHistoryIsAPartOfTheWhole(t *testing.T) {
	w, start := newWorld(t, []fleet.Node{{Name: "a"}, {Name: "b"}}, nil), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	w.site.Moves = map[string]fleet.NodeID{"old": 0}
	w.session(func(site *Site) {
		w.must(site.store.Commit(t.Context(), randomJournal(start, 400)...))
		whole, err := site.History(t.Context(), HistoryQuery{})
		w.must(err)
		random := rand.New(rand.NewPCG(3, 4))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 200 {
			query := HistoryQuery{
				Lists: strings.Fields(pick("", "", "a", "old", "b gone")), User: pick("", "", "root", "admin", "guest", "nobody"),
				Action: pick("", "", "on", "off", "cut", "drain", "hold", "accept", "replaced"),
			}
			if random.IntN(3) > 0 {
				query.Until = start.Add(time.Duration(random.IntN(400)) * time.Minute)
			}
			want := slices.DeleteFunc(slices.Clone(whole), func(deed Deed) bool {
				return !query.Until.IsZero() && !deed.Time.Before(query.Until) ||
					len(query.Lists) > 0 && !slices.Contains(renamed(w.site, query.Lists), presentName(w.site, deed.Node)) ||
					query.User != "" && deed.User != query.User || query.Action != "" && deed.Action != query.Action
			})
			if got, err := site.History(t.Context(), query); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%+v gave %v and\n%v, want\n%v", query, err, got, want)
			}
		}
		if _, err := site.History(t.Context(), HistoryQuery{Lists: []string{"gone", "never"}}); !strings.Contains(fmt.Sprint(err), "never") {
			t.Errorf("a name of nothing gave %v", err)
		}
	})
}

func TestDrawsFollowThePower(t *testing.T) {
	w, now := newWorld(t, []fleet.Node{{Name: "a", Watts: 100}, {Name: "b", Watts: 10}}, nil), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ago := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	seen := func(hours int, node string, power fleet.Power) state.Change {
		return state.Change{Entry: &state.Entry{Time: ago(hours), Node: node, Action: "seen", Power: power}}
	}
	w.session(func(site *Site) {
		site.Now = func() time.Time { return now }
		w.must(site.store.Commit(t.Context(), seen(5, "a", fleet.On), seen(5, "b", fleet.Off), seen(3, "a", fleet.On),
			seen(2, "b", fleet.On), seen(0, "a", fleet.Off), seen(-1, "b", fleet.Off)))
		got, err := site.Draws(t.Context(), 6*time.Hour, 4)
		if want := []Sample{{ago(4), 100, 1}, {ago(2), 110, 2}, {ago(0), 10, 1}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	})
}
