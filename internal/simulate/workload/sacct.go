package workload

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/timetext"
)

// sacctCommand asks for Unix times, which need no zone and have no repeated hour.
const sacctCommand = "SLURM_TIME_FORMAT=%s sacct -a -X -P -S now-90days -E now -o JobID,Submit,Eligible,Start,End,Elapsed,Timelimit,NNodes,State"

var (
	sacctColumns = []string{
		"jobid", "jobidraw", "submit", "eligible", "start", "end", "elapsed", "elapsedraw", "timelimit", "timelimitraw",
		"nnodes", "allocnodes", "reqnodes", "ncpus", "alloccpus", "reqcpus", "state",
	}
	// sacctFreeText has the columns that may hold a bar, which sacct does not escape.
	sacctFreeText = []string{
		"jobname", "comment", "admincomment", "systemcomment", "constraints", "workdir", "submitline", "extra",
		"container", "licenses", "stdin", "stdout", "stderr",
	}
)

// sacct has the columns of Slurm's accounting records.
type sacct struct {
	id, submit, eligible, start, end, elapsed, elapsedRaw, limit, limitRaw, nodes, cpus, state column
}

func readSacct(s *sheet, t *trace) error {
	f := sacct{
		id: s.named("jobid", "jobidraw"), submit: s.named("submit"), eligible: s.named("eligible"),
		start: s.named("start"), end: s.named("end"), elapsed: s.named("elapsed"), elapsedRaw: s.named("elapsedraw"),
		limit: s.named("timelimit"), limitRaw: s.named("timelimitraw"), state: s.named("state"),
		nodes: s.named("nnodes", "allocnodes"), cpus: s.named("ncpus", "alloccpus"),
	}
	if !f.nodes.present() && !f.cpus.present() {
		f.nodes, f.cpus = s.named("reqnodes"), s.named("reqcpus")
	}
	if missing := f.missing(); len(missing) > 0 {
		return s.errorAt(s.First.Line, "the header lacks %s: run %s", strings.Join(missing, " and "), sacctCommand)
	}
	switch s.Separator {
	case table.Blanks:
		return s.errorAt(s.First.Line, "sacct cuts and leaves out cells unless it is given -P: run %s", sacctCommand)
	case '|':
		s.fixCells = pipeFixer(s.names)
	}
	t.dated = true
	return s.each(func(r *record) {
		if !startsWithDigit(r.text(f.id)) {
			r.fail(f.id, "must be a job's number, such as 123 or 123_4")
			return
		}
		if strings.Contains(r.text(f.id), ".") {
			return // A step runs within its job's allocation.
		}
		if reason := f.unfinished(r); reason != "" {
			t.Skipped[reason]++
			return
		}
		// Such a job is skipped, since an error would force the user to export the whole log again.
		job := f.job(r)
		if errors.Is(r.err, timetext.ErrRepeated) {
			r.err = nil
			t.Skipped["in the hour that the clocks repeat"]++
		} else {
			t.add(r, job)
		}
	})
}

// missing names the columns that a log needs and lacks.
func (f sacct) missing() []string {
	return nonEmpty(
		phrase.If(!f.id.present(), "JobID"),
		phrase.If(!f.submit.present() && !f.eligible.present(), "Submit"),
		phrase.If(!f.elapsed.present() && !f.elapsedRaw.present() && (!f.start.present() || !f.end.present()), "Elapsed"),
		phrase.If(!f.nodes.present() && !f.cpus.present(), "NNodes"))
}

func isOneOf(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}

func noTime(r *record, c column) bool {
	return c.present() && isOneOf(r.text(c), "Unknown", "None", "")
}

// unfinished says why a job has no whole run to replay, or nothing.
func (f sacct) unfinished(r *record) string {
	state := r.text(f.state)
	switch {
	case noTime(r, f.start) || isOneOf(state, "PENDING", "PD") || !f.submit.present() && noTime(r, f.eligible):
		return "never ran"
	case noTime(r, f.end) || isOneOf(state, "RUNNING", "R", "SUSPENDED", "S"):
		return "still running"
	}
	return ""
}

func (f sacct) job(r *record) Job {
	// A job that waits for another, or for its --begin time, asks for no nodes until it is eligible.
	arrival := f.eligible
	if !arrival.present() || noTime(r, arrival) {
		arrival = f.submit
	}
	job := Job{Arrival: r.instant(arrival).Sub(unixEpoch), Runtime: f.runtime(r), Estimate: f.estimate(r), Load: 1}
	if f.nodes.present() {
		job.Nodes = sacctCount(r, f.nodes)
	} else {
		job.CPUs = sacctCount(r, f.cpus)
	}
	return job
}

func (f sacct) runtime(r *record) time.Duration {
	switch {
	case f.elapsedRaw.present():
		return r.seconds(f.elapsedRaw, r.number(f.elapsedRaw))
	case f.elapsed.present():
		return r.clock(f.elapsed)
	}
	start, end := r.instant(f.start), r.instant(f.end)
	if end.Before(start) {
		r.fail(f.end, "must not be before the job's start")
	}
	return r.seconds(f.end, end.Sub(start).Seconds())
}

func (f sacct) estimate(r *record) time.Duration {
	limit := cmp.Or(f.limit, f.limitRaw)
	switch {
	case isOneOf(r.text(limit), "", "UNLIMITED", "Partition_Limit", "INVALID"):
		return 0
	case f.limit.present():
		return r.clock(limit)
	}
	return r.seconds(limit, 60*r.number(limit))
}

// sacctCount reads a count, which Slurm shortens in units of 1024 unless it is given --noconvert.
func sacctCount(r *record, c column) int {
	text := strings.ToUpper(r.text(c))
	for i, suffix := range []string{"K", "M"} {
		if digits, ok := strings.CutSuffix(text, suffix); ok {
			return r.size(c, math.Round(math.Ldexp(r.parse(c, digits), 10*(i+1))))
		}
	}
	return r.count(c)
}

// pipeFixer returns a function that drops the cells which a | in free text adds to a row. If there are two free-text
// columns, it matters which had the | only if a column that is read lies between them.
func pipeFixer(names []string) func([]string) ([]string, error) {
	var free []int
	for i, name := range names {
		if slices.Contains(sacctFreeText, name) {
			free = append(free, i)
		}
	}
	if len(free) == 0 {
		return nil
	}
	first, last := free[0], free[len(free)-1]
	ambiguous := slices.ContainsFunc(names[first:last], func(name string) bool { return slices.Contains(sacctColumns, name) })
	return func(cells []string) ([]string, error) {
		extra := len(cells) - len(names)
		switch {
		case extra <= 0:
			return cells, nil
		case ambiguous:
			return nil, errors.New("the row has a | inside a cell, and more than one column could hold it: run " + sacctCommand)
		}
		return slices.Delete(cells, first, first+extra), nil
	}
}
