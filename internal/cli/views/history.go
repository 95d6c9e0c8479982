package views

import (
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/history"
	"github.com/napctl/napctl/internal/state"
)

const maxHistoryLines = 60

// History gives one line to the deeds of one minute that differ only in their node, as long as that keeps each node's in order.
func (t Text) History(deeds []history.Entry) error {
	if len(deeds) == 0 {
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
	for _, deed := range deeds {
		key := deed
		key.Time, key.Ended, key.Node = deed.Time.Truncate(time.Minute).UTC(), time.Time{}, ""
		i, found := alike[key]
		if last, seen := lastFor[deed.Node]; deed.Node == "" {
			clear(alike)
			found = false
		} else if seen && last >= i {
			found = false
		}
		if !found {
			i, alike[key], lines = len(lines), len(lines), append(lines, line{Entry: deed})
		}
		lastFor[deed.Node] = i
		if deed.Node != "" {
			lines[i].nodes = append(lines[i].nodes, deed.Node)
		}
	}

	p := t.page()
	if !p.full && len(lines) > maxHistoryLines {
		lines, p.shortened = lines[len(lines)-maxHistoryLines:], true
	}
	table := [][]string{heading("WHEN", "WHO", "COMMAND", "WHAT", "NODES", "RESULT", "WHY")}
	for _, l := range lines {
		why := l.Reason
		if l.Cause != "" && why != "" {
			why += "; "
		}
		slices.SortFunc(l.nodes, fleet.CompareNames)
		table = append(table, []string{
			l.Time.Local().Format(time.DateTime), printable(l.User), printable(l.Command), printable(string(l.Action)),
			p.fold(l.nodes), printable(l.Result), p.clip(why + l.Cause),
		})
	}
	p.table("", table)
	return t.show(p)
}

type deedJSON struct {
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

// History writes one entry for each deed.
func (j JSON) History(deeds []history.Entry) error {
	entries := make([]deedJSON, len(deeds))
	for i, deed := range deeds {
		entries[i] = deedJSON(deed)
	}
	return j.write(struct {
		FormatVersion int        `json:"format_version"`
		Entries       []deedJSON `json:"entries"`
	}{formatVersion, entries})
}
