package workload

import (
	"cmp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/phrase"
)

var csvColumns = []string{"arrival", "arrivaltime", "runtime", "duration", "nodes", "cpus", "gpus", "memorygb", "estimate", "load", "longestwait"}

func readCSV(s *sheet, t *trace) error {
	arrival := timeline{column: s.named("arrival", "arrivaltime")}
	runtime, nodes, cpus := s.named("runtime", "duration"), s.named("nodes"), s.named("cpus")
	estimate, load, wait := s.named("estimate"), s.named("load"), s.named("longestwait")
	gpus, memory := s.named("gpus"), s.named("memorygb")
	missing := nonEmpty(
		phrase.If(!arrival.present(), "arrival"),
		phrase.If(!runtime.present(), "runtime"),
		phrase.If(!nodes.present() && !cpus.present(), "nodes or cpus"))
	if len(missing) > 0 {
		return s.errorAt(s.First.Line, "the table needs a header with a column named %s", strings.Join(missing, ", and one named "))
	}
	if err := cmp.Or(s.checkDistinct(csvColumns), s.checkSpelling(csvColumns, "estimate", "load", "longest_wait")); err != nil {
		return err
	}
	if unclear := s.named(percentNames...); unclear.present() && !load.present() && !cpus.present() {
		return s.errorAt(s.First.Line, `the column %s is unknown: name it "cpus" for a count, or "load %%" for a percentage`, quote(unclear.label))
	}
	err := s.each(func(r *record) {
		job := Job{Arrival: arrival.read(r), Runtime: r.duration(runtime), Load: 1}
		t.dated = arrival.dated
		if r.text(nodes) != "" || !cpus.present() {
			job.Nodes = r.count(nodes)
		}
		if r.text(cpus) != "" || r.text(nodes) == "" && cpus.present() {
			job.CPUs = r.count(cpus)
		}
		if r.text(gpus) != "" {
			job.GPUs = r.count(gpus)
		}
		if r.text(memory) != "" {
			job.MemoryGB = r.gigabytes(memory, r.number(memory))
		}
		if r.text(estimate) != "" {
			job.Estimate = r.duration(estimate)
		}
		if r.text(load) != "" {
			job.Load = csvLoad(r, load)
		}
		if r.text(wait) != "" {
			job.LongestWait, job.HasDeadline = r.duration(wait), true
		}
		t.add(r, job)
	})
	if err == nil && strings.EqualFold(arrival.label, "arrival") {
		return arrival.checkNotDays(s, "arrival_s")
	}
	return err
}

func csvLoad(r *record, c column) float64 {
	text, percent := strings.CutSuffix(r.text(c), "%")
	load := r.parse(c, strings.TrimSpace(text))
	if percent || strings.Contains(c.label, "%") {
		load /= 100
	}
	if load <= 0 || load > 1 {
		r.fail(c, "must be above 0 and at most 1, or a percentage such as 40%%")
	}
	return load
}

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
