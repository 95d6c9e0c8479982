package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/state"
)

// Deed is one thing that was done or seen. A step's beginning and its end are one deed.
type Deed struct {
	Time, Ended           time.Time
	User, Command         string
	Node, Action          string
	Reason, Result, Cause string
}

// Unfinished is the Result of a step that is under way, or whose run died.
const Unfinished = "unfinished"

var actions = []string{
	"on", "off", "cut", "drain", "resume", "seen", "apply", "request", "release", "expire",
	"hold", "unhold", "mark", "pause", "unpause", "adopt", "unadopt", "move", "forget", "import", "manage", "actuate", "overlay",
	"start_vm", "stop_vm", "migrate", "set_quota", "submit", "remove", "unfence",
}

// HistoryQuery picks deeds. Empty parts pick all.
type HistoryQuery struct {
	Since, Until time.Time
	// Lists are host lists, which may name nodes that have left the configuration.
	Lists        []string
	User, Action string
}

// History returns the deeds in the order in which they began.
func (s *Site) History(ctx context.Context, query HistoryQuery) ([]Deed, error) {
	if query.Action != "" && !slices.Contains(actions, query.Action) {
		return nil, fmt.Errorf("%q is no action; there are %s", query.Action, strings.Join(actions, ", "))
	}
	names, err := ExpandLists(query.Lists)
	if err != nil {
		return nil, err
	}
	// Ends are wanted from beyond Until too.
	entries, err := s.store.Journal(ctx, state.JournalQuery{Since: query.Since})
	if err != nil {
		return nil, err
	}
	deeds, known, wanted := pairUp(entries), map[string]bool{}, map[string]bool{}
	for _, deed := range deeds {
		known[deed.Node] = true
	}
	var others []string
	for _, name := range names {
		if _, found := resolve(s.Site, name); !found && !known[name] {
			others = append(others, name)
		}
		wanted[presentName(s.Site, name)] = true
	}
	if len(others) > 0 {
		o, err := s.Recall(ctx)
		if err == nil {
			_, _, err = FindNodesAndVMs(s.Fleet, o.VMs(s.Site), others...)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(deeds, func(deed Deed) bool {
		return !query.Until.IsZero() && !deed.Time.Before(query.Until) || len(names) > 0 && !wanted[presentName(s.Site, deed.Node)] ||
			query.User != "" && deed.User != query.User || query.Action != "" && deed.Action != query.Action
	}), nil
}

func pairUp(entries []state.Entry) (deeds []Deed) {
	begun := map[string][]int{}
	for _, entry := range entries {
		deed := Deed{Time: entry.Time, User: entry.User, Command: entry.Command, Node: entry.Node, Action: entry.Action, Reason: entry.Detail}
		if entry.Action == "seen" {
			deed.Reason = entry.Power.String() + ": " + entry.Detail
		}
		// These may come in the middle of a step.
		key := entry.Node
		if entry.Action == "drain" || entry.Action == "resume" || entry.Action == "actuate" {
			key += " " + entry.Action
		}
		open := begun[key]
		switch {
		case entry.Event == state.Begun:
			if entry.Action != "cut" {
				open = nil
			}
			deed.Result, begun[key] = Unfinished, append(open, len(deeds))
			deeds = append(deeds, deed)
		case len(open) > 0 && deeds[open[0]].Action == entry.Action:
			for _, i := range open {
				deeds[i].end(entry)
			}
			delete(begun, key)
		default:
			if deed.end(entry); deed.Cause != "" {
				deed.Reason = ""
			}
			deeds = append(deeds, deed)
		}
	}
	return deeds
}

func (d *Deed) end(entry state.Entry) {
	if d.Ended, d.Result = entry.Time, string(entry.Event); entry.Event != state.Done {
		d.Cause = entry.Detail
	}
}
