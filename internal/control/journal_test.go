package control

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
)

// randomJournal has entries in any order of events, a minute apart. The user "guest" has no steps, and "admin" has few.
func randomJournal(start time.Time, length int) (changes []state.Change) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i := range length {
		entry := state.Entry{
			Time: start.Add(time.Duration(i) * time.Minute), User: pick("root", "cron"), Node: pick("a", "b", "old", "gone", ""), Detail: fmt.Sprint(i),
			Action: state.Action(pick("on", "off", "off", "cut", "drain", "hold", "fallback")), Event: state.Event(pick("begun", "begun", "done", "failed")),
		}
		if !slices.Contains([]state.Action{"on", "off", "cut", "drain", "resume", "actuate", "start_vm", "stop_vm", "migrate", "set_quota"}, entry.Action) {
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
	w.open(func(site *workspace.Workspace) {
		w.must(site.Store.Commit(t.Context(), randomJournal(start, 400)...))
		whole, err := history.Read(t.Context(), site, history.Query{})
		w.must(err)
		random := rand.New(rand.NewPCG(3, 4))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 200 {
			query := history.Query{
				Lists: strings.Fields(pick("", "", "a", "old", "b gone")), User: pick("", "", "root", "admin", "guest", "nobody"),
				Action: state.Action(pick("", "", "on", "off", "cut", "drain", "hold", "accept", "replaced")),
			}
			if random.IntN(3) > 0 {
				query.Until = start.Add(time.Duration(random.IntN(400)) * time.Minute)
			}
			want := slices.DeleteFunc(slices.Clone(whole), func(item history.Entry) bool {
				return !query.Until.IsZero() && !item.Time.Before(query.Until) ||
					len(query.Lists) > 0 && !slices.Contains(w.site.PresentNames(query.Lists), w.site.PresentName(item.Node)) ||
					query.User != "" && item.User != query.User || query.Action != "" && item.Action != query.Action
			})
			if got, err := history.Read(t.Context(), site, query); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%+v gave %v and\n%v, want\n%v", query, err, got, want)
			}
		}
		if _, err := history.Read(t.Context(), site, history.Query{Lists: []string{"gone", "never"}}); !strings.Contains(fmt.Sprint(err), "never") {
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
	w.open(func(site *workspace.Workspace) {
		site.Now = func() time.Time { return now }
		w.must(site.Store.Commit(t.Context(), seen(5, "a", fleet.On), seen(5, "b", fleet.Off), seen(3, "a", fleet.On),
			seen(2, "b", fleet.On), seen(0, "a", fleet.Off), seen(-1, "b", fleet.Off)))
		got, err := history.Samples(t.Context(), site, 6*time.Hour, 4)
		if want := []history.Sample{{Time: ago(4), Draw: 100, On: 1}, {Time: ago(2), Draw: 110, On: 2}, {Time: ago(0), Draw: 10, On: 1}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v, want %v", got, err, want)
		}
	})
}
