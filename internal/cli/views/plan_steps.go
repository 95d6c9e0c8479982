package views

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// stepRow is what the steps on one line have in common.
type stepRow struct {
	// wave is the length of the longest chain of steps that ends with these.
	wave   int
	action planner.Action
	cause  planner.Cause
	detail string
}

// groupSteps gathers a plan's steps into rows. names has each row's nodes or VMs, and needers has the nodes that need them.
func groupSteps(f *fleet.Fleet, steps []planner.Step) (names groups[stepRow, string], needers groups[stepRow, fleet.NodeID]) {
	var (
		waves = make([]int, len(steps)+1)
		// followers is keyed by the start of a node that other nodes need in order to run. It has the nodes whose starts come
		// straight after that step.
		followers = map[int][]fleet.NodeID{}
		rowOf     = make([]stepRow, len(steps)+1)
	)
	for _, step := range steps {
		for _, earlier := range step.After {
			waves[step.ID] = max(waves[step.ID], waves[earlier])
		}
		if step.Action == planner.Wait {
			continue
		}
		waves[step.ID]++
		row := stepRow{waves[step.ID], shownAction(step), step.Reason.Cause, cmp.Or(step.Reason.Detail, step.Reason.Demand)}
		if step.Action.IsOfVM() {
			row.cause, row.detail = planner.Placed, propose.DescribeStep(f, step)
		}
		names.add(row, step.Subject(f))
		rowOf[step.ID] = row
		for _, earlier := range step.After {
			before := rowOf[earlier]
			if step.Action == planner.Start && before.action == planner.Start && before.cause == planner.NeededToRun && before.wave+1 == row.wave {
				followers[earlier] = append(followers[earlier], step.Node)
			}
		}
	}
	// A step's reason names only one of the nodes that need its node, so the followers are the more complete list.
	for _, step := range steps {
		if len(followers[step.ID]) == 0 {
			needers.add(rowOf[step.ID], step.Reason.Node)
		}
		for _, follower := range followers[step.ID] {
			needers.add(rowOf[step.ID], follower)
		}
	}
	slices.SortStableFunc(names.keys, func(a, b stepRow) int {
		return cmp.Or(cmp.Compare(a.wave, b.wave), -cmp.Compare(a.action, b.action))
	})
	return names, needers
}

// mergeStepRows returns the rows that share each printed line. A long plan gets one line for each wave and action, and one
// line for each action in all of its late waves. No stop is ever left out or put among starts, since the user approves the
// plan from these lines.
func mergeStepRows(rows []stepRow, full bool) (lines groups[stepRow, stepRow]) {
	for _, row := range rows {
		shared := row
		if !full && len(rows) > maxStepRows {
			shared = stepRow{wave: min(row.wave, maxStepRows/2), action: row.action}
		}
		lines.add(shared, row)
	}
	return lines
}

func stepTable(p *page, proposal *propose.Proposal) (table [][]string) {
	f := proposal.Input.Fleet
	names, needers := groupSteps(f, proposal.Plan.Steps)
	lines := mergeStepRows(names.keys, p.full)
	for _, key := range lines.keys {
		line := lines.items[key]
		first, last := line[0], line[len(line)-1]
		waves := strconv.Itoa(first.wave) + phrase.If(last.wave != first.wave, fmt.Sprint("-", last.wave))
		reason := "for several reasons"
		if !slices.ContainsFunc(line, func(row stepRow) bool { return row.cause != first.cause || row.detail != first.detail }) {
			reason = stepReason(p, f, first, needers.under(line...))
		}
		p.shortened = p.shortened || len(line) > 1
		table = append(table, []string{waves, actionWord(first.action), p.sortAndFold(names.under(line...)), reason})
	}
	return table
}

func stepReason(p *page, f *fleet.Fleet, row stepRow, needers []fleet.NodeID) string {
	switch row.cause {
	case planner.Demanded:
		return "demand " + strconv.Quote(row.detail)
	case planner.NeededToRun:
		return "needed to run " + p.names(f, needers)
	case planner.NeededToStart:
		return "needed to start " + p.names(f, needers)
	case planner.Wanted:
		return "wanted by " + p.names(f, needers)
	case planner.NeededToStop:
		return "needed to stop " + p.names(f, needers)
	default:
		return p.clip(planner.Reason{Cause: row.cause, Detail: row.detail}.Describe(f))
	}
}

// cutAction is the action that is shown for a stop that cuts the power.
const cutAction = planner.Action(fleet.Cut)

func shownAction(step planner.Step) planner.Action {
	if step.Cut {
		return cutAction
	}
	return step.Action
}

func actionWord(action planner.Action) string {
	switch action {
	case planner.Start, planner.StartVM:
		return green.Render("+ " + string(action))
	case planner.Stop, planner.StopVM, cutAction:
		return red.Render("- " + string(action))
	default:
		return yellow.Render("~ " + string(action))
	}
}
