package workload

import (
	"slices"
	"strings"
)

var (
	percentNames = []string{"cpu", "cpupercent", "cpupct", "cpuutilization", "cpuutilisation", "utilization", "utilisation"}
	// thesisColumns has the names that a header may give each column, in the order of a file with none.
	thesisColumns = [...][]string{
		{"arrival", "arrivaltime"}, {"duration", "runtime"}, append([]string{"load"}, percentNames...),
		{"nodes"}, {"longestwait", "maxwait", "wait", "deadline"},
	}
	thesisLabels = [...]string{"the arrival", "the duration", "the CPU %", "the node count", "the longest wait"}
)

func readThesis(s *sheet, t *trace) error {
	columns, err := thesisLayout(s)
	if err != nil {
		return err
	}
	arrival, runtime, percent, nodes, wait := columns[0], columns[1], columns[2], columns[3], columns[4]
	return s.each(func(r *record) {
		job := Job{Arrival: r.duration(arrival), Runtime: r.duration(runtime), Load: 1, HasDeadline: true}
		share := r.parse(percent, strings.TrimRight(r.text(percent), " %"))
		if share < 0 || share > 100 {
			r.fail(percent, "must be from 0 to 100")
		} else if share >= 1 {
			job.Load = share / 100
		}
		job.Nodes, job.LongestWait = r.count(nodes), r.duration(wait)
		t.add(r, job)
	})
}

// thesisLayout uses the header if it knows every name, and otherwise the usual order, unless a name contradicts that.
func thesisLayout(s *sheet) ([]column, error) {
	var byName, inOrder []column
	moved := false
	for i, names := range thesisColumns {
		inOrder = append(inOrder, s.nth(i+1, thesisLabels[i]))
		byName = append(byName, s.named(names...))
		moved = moved || byName[i].present() && byName[i].number != inOrder[i].number
	}
	switch {
	case !slices.Contains(byName, column{}):
		return byName, s.checkDistinct(jobColumns)
	case moved || s.names != nil && s.width-s.margin != len(inOrder):
		return nil, s.errorAt(s.First.Line, "the header must name the columns arrival, duration, cpu, nodes and longest_wait, or have them in that order")
	}
	s.width = s.margin + len(inOrder)
	return inOrder, nil
}
