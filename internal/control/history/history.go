// Package history reads the journal: who did what, and which nodes were on meanwhile.
package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Entry is one thing that was done or seen. The beginning and the end of a step are one Entry.
type Entry struct {
	Time, Ended           time.Time
	User, Command         string
	Node                  string
	Action                state.Action
	Reason, Result, Cause string
}

// unfinished is the Result of a step that is under way, or whose run died.
const unfinished = "unfinished"

var (
	// begunActions have a Begun entry, and later another for their end.
	begunActions = []state.Action{
		state.ActionOn, state.ActionOff, state.ActionCut, state.ActionDrain, state.ActionResume, state.ActionReserve, state.ActionActuate,
		state.ActionStartVM, state.ActionStopVM, state.ActionMigrate, state.ActionSetQuota,
		state.ActionBeforeStop, state.ActionUndo, state.ActionAfterStart, state.ActionPowerCycle,
	}
	actions = slices.Concat(begunActions, []state.Action{
		state.ActionSeen, state.ActionReplaced, state.ActionFallback, state.ActionApply, state.ActionAccept, state.ActionMove,
		state.ActionExpire, state.ActionUnfence, state.ActionRequest, state.ActionRelease, state.ActionHold, state.ActionUnhold,
		state.ActionMark, state.ActionPause, state.ActionUnpause, state.ActionCap, state.ActionUncap, state.ActionAdopt, state.ActionUnadopt, state.ActionOverlay,
		state.ActionSubmit, state.ActionRemove, state.ActionManage, state.ActionDecide, state.ActionForget, state.ActionImport, state.ActionQuarantine, state.ActionUnquarantine,
	})
)

// Query selects from the history. A field that is empty selects everything.
type Query struct {
	Since, Until time.Time
	// Lists are host lists, which may name nodes that have left the configuration.
	Lists  []string
	User   string
	Action state.Action
}

// Read returns the selected entries in the order in which they began.
func Read(ctx context.Context, w *workspace.Workspace, query Query) ([]Entry, error) {
	if query.Action != "" && !slices.Contains(actions, query.Action) {
		return nil, fmt.Errorf("%q is no action; there are %s", query.Action, strings.Join(collect.Strings(actions), ", "))
	}
	names, err := w.ExpandLists(query.Lists...)
	if err != nil {
		return nil, err
	}
	if err := checkHistoryNames(ctx, w, names, query.Since); err != nil {
		return nil, err
	}
	entries, err := narrowToUser(ctx, w, query.journalQuery(journalNames(w, names)), query.User)
	if err != nil {
		return nil, err
	}
	p := newPairing(query.picks)
	for entry, err := range w.Store.Entries(ctx, entries) {
		if err != nil {
			return nil, err
		}
		p.add(entry)
	}
	if query.Until.IsZero() || len(p.awaited) == 0 {
		return p.paired, nil
	}
	// A step that was under way at Until has its end after it.
	entries.Since, entries.Until, entries.Nodes = query.Until, time.Time{}, p.awaitedNodes()
	p.picks = func(state.Entry) bool { return false }
	for entry, err := range w.Store.Entries(ctx, entries) {
		if err != nil {
			return nil, err
		}
		p.add(entry)
		if len(p.awaited) == 0 {
			break
		}
	}
	return p.paired, nil
}

func (q Query) picks(entry state.Entry) bool {
	return (q.User == "" || entry.User == q.User) && (q.Action == "" || entry.Action == q.Action)
}

// journalQuery asks for the entries of q's time and action, and for those that decide how they pair up.
func (q Query) journalQuery(nodes []string) state.JournalQuery {
	entries := state.JournalQuery{Since: q.Since, Until: q.Until, Nodes: nodes}
	// Any step that begins on a node shows that the step before it will never end.
	entries.WithBegun = slices.Contains(begunActions, q.Action)
	if q.Action == state.ActionOff || q.Action == state.ActionCut {
		entries.Actions = []state.Action{state.ActionOff, state.ActionCut}
	} else if q.Action != "" {
		entries.Actions = []state.Action{q.Action}
	}
	return entries
}

// fewNodes is how many nodes are worth a search each, in place of one pass over the journal.
const fewNodes = 100

// narrowToUser narrows a query as far as it can without losing an entry of one user's. Another user's run may end that user's step, so
// the query keeps everyone's entries on the nodes that the user has switched.
func narrowToUser(ctx context.Context, w *workspace.Workspace, query state.JournalQuery, user string) (state.JournalQuery, error) {
	if user == "" {
		return query, nil
	}
	own := query
	own.User, own.WithBegun = user, false
	nodes, hasSteps := map[string]bool{}, false
	for entry, err := range w.Store.Entries(ctx, own) {
		if err != nil {
			return query, err
		}
		nodes[entry.Node], hasSteps = true, hasSteps || slices.Contains(begunActions, entry.Action)
		if hasSteps && len(nodes) > fewNodes {
			return query, nil
		}
	}
	if !hasSteps {
		return own, nil
	}
	query.Nodes = slices.Collect(maps.Keys(nodes))
	return query, nil
}

// journalNames returns the present names of some nodes, and the old names that moved blocks give them.
func journalNames(w *workspace.Workspace, names []string) []string {
	stored := map[string]bool{}
	for _, name := range names {
		stored[w.Config.PresentName(name)] = true
	}
	for old := range w.Config.Moves {
		if stored[w.Config.PresentName(old)] {
			stored[old] = true
		}
	}
	return slices.Collect(maps.Keys(stored))
}

// checkHistoryNames refuses a name that is neither a node nor a VM, and that no entry since a time has.
func checkHistoryNames(ctx context.Context, w *workspace.Workspace, names []string, since time.Time) error {
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := w.Config.Resolve(name)
		return found
	})
	if len(others) == 0 {
		return nil
	}
	known := map[string]bool{}
	for entry, err := range w.Store.Entries(ctx, state.JournalQuery{Since: since, Nodes: others, WithoutText: true}) {
		if err != nil {
			return err
		}
		known[entry.Node] = true
		if len(known) == len(others) {
			return nil
		}
	}
	others = slices.DeleteFunc(others, func(name string) bool { return known[name] })
	if len(others) == 0 {
		return nil
	}
	o, err := observe.LastReadings(ctx, w)
	if err == nil {
		_, _, err = nodeset.FindWithVMs(w.Config.Fleet, observe.VMNames(o.VMs(w.Config)), others...)
	}
	return err
}

// pairing joins the journal's entries for the beginning and the end of each step. It keeps a step only if it picks its first entry.
//
// A stop is journalled in one of three ways:
//
//	a shutdown             Begun "off", end "off"
//	a forced shutdown      Begun "off", Begun "cut", end "off", which ends both
//	a cut from the start   Begun "cut", end "cut"
type pairing struct {
	picks  func(state.Entry) bool
	paired []Entry
	// open has the steps that may yet end. awaited has the tracks on which such a step is among the entries.
	open    map[track][]openStep
	awaited map[track]bool
}

// track is a series of steps on a node that follow one another. An action that may come in the middle of a step has its own.
type track struct {
	node   string
	action state.Action
}

type openStep struct {
	action state.Action
	// index is into pairing.paired, or notPicked.
	index int
}

const notPicked = -1

func newPairing(picks func(state.Entry) bool) *pairing {
	return &pairing{picks: picks, open: map[track][]openStep{}, awaited: map[track]bool{}}
}

func (p *pairing) add(entry state.Entry) {
	t := track{node: entry.Node}
	switch entry.Action {
	case state.ActionDrain, state.ActionResume, state.ActionReserve, state.ActionActuate, state.ActionBeforeStop, state.ActionUndo, state.ActionAfterStart, state.ActionPowerCycle:
		t.action = entry.Action
	}
	if entry.Event == state.Begun {
		p.begin(t, entry)
		return
	}
	ended := endedBy(p.open[t], entry)
	for _, step := range ended {
		if step.index != notPicked {
			p.paired[step.index].end(entry)
		}
	}
	if len(ended) > 0 {
		p.closeTrack(t)
	} else if p.picks(entry) {
		p.paired = append(p.paired, finishedEntry(entry))
	}
}

func (p *pairing) begin(t track, entry state.Entry) {
	open := p.open[t]
	if mayForce := entry.Action == state.ActionCut && len(open) > 0 && open[0].action == state.ActionOff; !mayForce {
		p.closeTrack(t)
	}
	step := openStep{entry.Action, notPicked}
	if p.picks(entry) {
		step.index, p.awaited[t] = len(p.paired), true
		p.paired = append(p.paired, unfinishedEntry(entry))
	}
	p.open[t] = append(p.open[t], step)
}

// closeTrack leaves as unfinished the steps that have not been ended.
func (p *pairing) closeTrack(t track) {
	delete(p.open, t)
	delete(p.awaited, t)
}

// endedBy returns the open steps that an entry ends. An entry of another action, such as "fallback", ends none.
// The entry may be from a later run, which records that an interrupted stop has failed.
func endedBy(open []openStep, entry state.Entry) []openStep {
	switch last := len(open) - 1; {
	case last < 0:
		return nil
	case open[0].action == entry.Action:
		return open
	case open[last].action == entry.Action:
		// This is a cut from the start, so what was open before it is from a run that died.
		return open[last:]
	default:
		return nil
	}
}

func (p *pairing) awaitedNodes() (nodes []string) {
	for t := range p.awaited {
		nodes = append(nodes, t.node)
	}
	return nodes
}

func unfinishedEntry(entry state.Entry) Entry {
	return Entry{Time: entry.Time, User: entry.User, Command: entry.Command, Node: entry.Node, Action: entry.Action, Reason: entry.Detail, Result: unfinished}
}

// finishedEntry is for an entry that has no Begun one.
func finishedEntry(entry state.Entry) Entry {
	paired := unfinishedEntry(entry)
	if entry.Action == state.ActionSeen {
		paired.Reason = entry.Power.String() + ": " + entry.Detail
	}
	paired.end(entry)
	if paired.Cause != "" {
		paired.Reason = ""
	}
	return paired
}

func (d *Entry) end(entry state.Entry) {
	d.Ended, d.Result = entry.Time, string(entry.Event)
	if entry.Event != state.Done {
		d.Cause = entry.Detail
	}
}
