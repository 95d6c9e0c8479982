package views

import (
	"time"

	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
)

const maxHistoryLines = 60

// History gives one line to the entries of the same minute that differ only in their node. It does not merge entries if that
// would show a node's entries out of order.
func (t Text) History(entries []history.Entry) error {
	if len(entries) == 0 {
		return t.say("Nothing is in the history for that.")
	}
	type line struct {
		history.Entry
		nodes []string
	}
	var (
		lines          []line
		alike, lastFor = map[history.Entry]int{}, map[string]int{}
	)
	for _, entry := range entries {
		key := entry
		key.Time, key.Ended, key.Node = entry.Time.Truncate(time.Minute).UTC(), time.Time{}, ""
		i, found := alike[key]
		if last, seen := lastFor[entry.Node]; entry.Node == "" {
			clear(alike)
			found = false
		} else if seen && last >= i {
			found = false
		}
		if !found {
			i, alike[key], lines = len(lines), len(lines), append(lines, line{Entry: entry})
		}
		lastFor[entry.Node] = i
		if entry.Node != "" {
			lines[i].nodes = append(lines[i].nodes, entry.Node)
		}
	}

	p := t.page()
	if !p.full && len(lines) > maxHistoryLines {
		lines, p.shortened = lines[len(lines)-maxHistoryLines:], true
	}
	table := [][]string{heading("WHEN", "WHO", "COMMAND", "WHAT", "NODES", "RESULT", "WHY")}
	for _, l := range lines {
		table = append(table, []string{
			l.Time.Local().Format(time.DateTime), printable(l.User), printable(l.Command), printable(string(l.Action)),
			p.sortAndFold(l.nodes), printable(l.Result), p.clip(joinNonEmpty("; ", l.Reason, l.Cause)),
		})
	}
	p.table("", table)
	return t.show(p)
}

type historyEntryJSON struct {
	Time    time.Time    `json:"time"`
	Ended   time.Time    `json:"ended,omitzero"`
	User    string       `json:"user"`
	Command string       `json:"command"`
	Node    string       `json:"node,omitempty"`
	Action  state.Action `json:"action"`
	Reason  string       `json:"reason"`
	Result  string       `json:"result"`
	Cause   string       `json:"cause,omitempty"`
}

// History writes every entry, without merging any.
func (j JSON) History(entries []history.Entry) error {
	return j.write(struct {
		FormatVersion int                `json:"format_version"`
		Entries       []historyEntryJSON `json:"entries"`
	}{formatVersion, collect.Map(entries, func(e history.Entry) historyEntryJSON { return historyEntryJSON(e) })})
}
