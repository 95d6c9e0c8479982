package workload

import (
	"cmp"
	"strings"
)

var csvColumns = []string{"arrival", "arrivaltime", "runtime", "duration", "nodes", "cpus", "estimate", "load", "longestwait"}

func readCSV(s *sheet, t *trace) error {
	arrival := timeline{column: s.named("arrival", "arrivaltime")}
	runtime, nodes, cpus := s.named("runtime", "duration"), s.named("nodes"), s.named("cpus")
	estimate, load, wait := s.named("estimate"), s.named("load"), s.named("longestwait")
	var missing []string
	if !arrival.present() {
		missing = append(missing, "arrival")
	}
	if !runtime.present() {
		missing = append(missing, "runtime")
	}
	if !nodes.present() && !cpus.present() {
		missing = append(missing, "nodes or cpus")
	}
	if len(missing) > 0 {
		return s.errorAt(s.First.Line, "the table needs a header with a column named %s", strings.Join(missing, ", and one named "))
	}
	if err := cmp.Or(s.checkDistinct(csvColumns), s.checkSpelling(csvColumns, "estimate", "load", "longest_wait")); err != nil {
		return err
	}
	return s.each(func(r *record) {
		job := Job{Arrival: arrival.read(r), Runtime: r.duration(runtime), Load: 1}
		t.dated = arrival.dated
		if r.text(nodes) != "" || !cpus.present() {
			job.Nodes = r.count(nodes)
		}
		if job.Nodes == 0 && (r.text(cpus) != "" || r.text(nodes) == "" && cpus.present()) {
			job.CPUs = r.count(cpus)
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
