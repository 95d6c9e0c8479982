package views

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Managers shows a row for each manager, with its last decision.
func (t Text) Managers(statuses []engine.Status) error {
	if len(statuses) == 0 {
		return t.say("There are no managers.")
	}
	p, inCluster := t.page(), slices.ContainsFunc(statuses, func(s engine.Status) bool { return s.Member != "" })
	table := [][]string{heading("NAME", "CLASS", "MEMBER", "PROFILE", "STATE", "WANTS", "LAST DECISION")}
	for _, s := range statuses {
		state, last := string(s.State)+phrase.If(s.Blocked, ", blocked")+phrase.If(s.Avoids != "", ", avoids "+p.clip(s.Avoids)), ""
		if len(s.Decisions) > 0 {
			last = s.Decisions[len(s.Decisions)-1].Text
		}
		member := phrase.If(inCluster, printable(cmp.Or(s.Member, "none")))
		table = append(table, []string{printable(s.Name), printable(s.Class), member, printable(s.Profile), state, strconv.Itoa(s.Wants), p.clip(last)})
	}
	p.table("", withoutEmpty(table, 2))
	return t.show(p)
}

// Managers writes the full status of each manager.
func (j JSON) Managers(statuses []engine.Status) error {
	return j.write(struct {
		FormatVersion int             `json:"format_version"`
		Managers      []engine.Status `json:"managers"`
	}{formatVersion, collect.OrEmpty(statuses)})
}

// ManagerChanged says what happened to a manager. change completes the sentence "The manager of NAME ...".
func (t Text) ManagerChanged(name, change string) error {
	return t.say("The manager of %s %s.", printable(name), printable(change))
}

// ManagerChanged names the manager.
func (j JSON) ManagerChanged(name, _ string) error {
	return j.write(struct {
		FormatVersion int    `json:"format_version"`
		Name          string `json:"name"`
	}{formatVersion, name})
}
