package views

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/propose"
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

// stepRows is a plan's steps, gathered into lines.
type stepRows struct {
	groups[stepRow]
	// needers holds, for each row, the nodes that its own are needed by.
	needers map[stepRow][]fleet.NodeID
}

func newStepRows(f *fleet.Fleet, steps []planner.Step) *stepRows {
	var (
		rows  = &stepRows{needers: map[stepRow][]fleet.NodeID{}}
		waves = make([]int, len(steps)+1)
		// followers holds, for the start of a node that is needed to run, the nodes whose starts come straight after it.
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
		row := stepRow{waves[step.ID], shownAction(step), step.Reason.Cause, step.Reason.Demand + step.Reason.Detail}
		if step.Action.IsOfVM() {
			row.cause, row.detail = planner.Placed, propose.DescribeStep(f, step)
		}
		rows.addSubject(row, step)
		rowOf[step.ID] = row
		for _, earlier := range step.After {
			before := rowOf[earlier]
			if step.Action == planner.Start && before.action == planner.Start && before.cause == planner.NeededToRun && before.wave+1 == row.wave {
				followers[earlier] = append(followers[earlier], step.Node)
			}
		}
	}
	// A reason names just one of the nodes that need this one, so the followers are the better list.
	for _, step := range steps {
		needers := followers[step.ID]
		if len(needers) == 0 {
			needers = []fleet.NodeID{step.Reason.Node}
		}
		rows.needers[rowOf[step.ID]] = append(rows.needers[rowOf[step.ID]], needers...)
	}
	slices.SortStableFunc(rows.keys, func(a, b stepRow) int {
		return cmp.Or(cmp.Compare(a.wave, b.wave), -cmp.Compare(a.action, b.action))
	})
	return rows
}

// lines returns the rows that share each line. A long plan gets one line for
// each wave and action, and one for each action in all of its late waves. No
// stop is ever left out or put among starts, since approval rests on these lines.
func (r *stepRows) lines(full bool) [][]stepRow {
	var (
		lines  [][]stepRow
		lineOf = map[stepRow]int{}
	)
	for _, row := range r.keys {
		shared := row
		if !full && len(r.keys) > maxStepRows {
			shared = stepRow{wave: min(row.wave, maxStepRows/2), action: row.action}
		}
		if _, found := lineOf[shared]; !found {
			lineOf[shared], lines = len(lines), append(lines, nil)
		}
		lines[lineOf[shared]] = append(lines[lineOf[shared]], row)
	}
	return lines
}

func (p *page) stepTable(proposal *propose.Proposal) (table [][]string) {
	f, rows := proposal.Input.Fleet, newStepRows(proposal.Input.Fleet, proposal.Steps)
	for _, line := range rows.lines(p.full) {
		var needers []fleet.NodeID
		for _, row := range line {
			needers = append(needers, rows.needers[row]...)
		}
		first, last := line[0], line[len(line)-1]
		waves := strconv.Itoa(first.wave)
		if last.wave != first.wave {
			waves += fmt.Sprint("-", last.wave)
		}
		reason := "for several reasons"
		if !slices.ContainsFunc(line, func(row stepRow) bool { return row.cause != first.cause || row.detail != first.detail }) {
			reason = p.stepReason(f, first, needers)
		}
		p.shortened = p.shortened || len(line) > 1
		table = append(table, []string{waves, actionWord(first.action), rows.names(p, f, line...), reason})
	}
	return table
}

func (p *page) stepReason(f *fleet.Fleet, row stepRow, needers []fleet.NodeID) string {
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

// cutAction is how a stop that is a cut is shown.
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
