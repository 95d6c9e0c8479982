package workload

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/timetext"
)

// sacctCommand asks for Unix times, which need no zone and have no repeated hour. -D adds the earlier runs of requeued jobs.
// -T cuts the jobs to the period, since the log lacks the other jobs that ran before it.
const sacctCommand = "SLURM_TIME_FORMAT=%s sacct -a -X -D -T -P -S now-90days -E now " +
	"-o JobID,Submit,Eligible,Start,End,Elapsed,Timelimit,NNodes,AllocTRES,NodeList,State"

// noNodes is the NodeList of a job that never ran.
const noNodes = "None assigned"

var (
	sacctColumns = []string{
		"jobid", "jobidraw", "submit", "eligible", "start", "end", "elapsed", "elapsedraw", "timelimit", "timelimitraw",
		"nnodes", "allocnodes", "reqnodes", "ncpus", "alloccpus", "reqcpus", "alloctres", "reqmem", "nodelist", "state",
	}
	// sacctFreeText has the columns that may hold a bar, which sacct does not escape.
	sacctFreeText = []string{
		"jobname", "comment", "admincomment", "systemcomment", "constraints", "workdir", "submitline", "extra",
		"container", "licenses", "stdin", "stdout", "stderr",
	}
)

// sacct has the columns of Slurm's accounting records.
type sacct struct {
	id, submit, eligible, start, end, elapsed, elapsedRaw, limit, limitRaw, state column
	nodes, cpus, requestedCPUs, tres, requestedMemory, hosts                      column
}

func readSacct(s *sheet, t *trace) error {
	f := sacct{
		id: s.named("jobid", "jobidraw"), submit: s.named("submit"), eligible: s.named("eligible"),
		start: s.named("start"), end: s.named("end"), elapsed: s.named("elapsed"), elapsedRaw: s.named("elapsedraw"),
		limit: s.named("timelimit"), limitRaw: s.named("timelimitraw"), state: s.named("state"),
		nodes: s.named("nnodes", "allocnodes"), cpus: s.named("ncpus", "alloccpus"), requestedCPUs: s.named("reqcpus"),
		tres: s.named("alloctres"), requestedMemory: s.named("reqmem"), hosts: s.named("nodelist"),
	}
	if !f.nodes.present() && !f.cpus.present() && !f.tres.present() && !f.hosts.present() {
		f.nodes = s.named("reqnodes")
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
	var ongoing []int
	err := s.each(func(r *record) {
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
			return
		}
		position := len(t.Jobs.Jobs)
		t.add(r, job)
		if len(t.Jobs.Jobs) > position && f.lacksLength(r) {
			ongoing = append(ongoing, position)
		}
	})
	extendToEndOfLog(t.Jobs.Jobs, ongoing)
	return err
}

// extendToEndOfLog makes the jobs at some positions run until the last time that the log mentions.
func extendToEndOfLog(jobs []Job, positions []int) {
	if len(positions) == 0 {
		return
	}
	var last time.Duration
	for _, job := range jobs {
		last = max(last, job.Arrival+job.Recorded.Wait+job.Recorded.Length)
	}
	for _, i := range positions {
		job := &jobs[i]
		job.Runtime = min(last-job.Arrival-job.Recorded.Wait, MaxLength)
		job.Recorded.Length = job.Runtime
	}
}

// hasAllocations reports whether the log says where and when its jobs ran.
func (f sacct) hasAllocations() bool { return f.hosts.present() && f.start.present() }

// lacksLength reports whether a job was still running, and the log does not say for how long.
func (f sacct) lacksLength(r *record) bool {
	return noTime(r, f.end) && !f.elapsed.present() && !f.elapsedRaw.present()
}

// missing names the columns that a log needs and lacks.
func (f sacct) missing() []string {
	return nonEmpty(
		phrase.If(!f.id.present(), "JobID"),
		phrase.If(!f.submit.present() && !f.eligible.present() && !f.hasAllocations(), "Submit"),
		phrase.If(!f.elapsed.present() && !f.elapsedRaw.present() && (!f.start.present() || !f.end.present()), "Elapsed"),
		phrase.If(cmp.Or(f.nodes, f.cpus, f.requestedCPUs, f.tres, f.hosts) == column{}, "NNodes"))
}

func isOneOf(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(text, word) })
}

func noTime(r *record, c column) bool {
	return c.present() && isOneOf(r.text(c), "Unknown", "None", "")
}

// unfinished says why a job has no run to replay, or nothing. In a log with allocations, a job that is still running counts
// for as long as it has run, since its nodes would otherwise look idle.
func (f sacct) unfinished(r *record) string {
	state := r.text(f.state)
	switch {
	// With -T, a job that never ran has its End as its Start.
	case noTime(r, f.start) || isOneOf(state, "PENDING", "PD") || f.hosts.present() && isOneOf(r.text(f.hosts), noNodes, ""):
		return "never ran"
	case f.hasAllocations():
		return ""
	case !f.submit.present() && noTime(r, f.eligible):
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
		arrival = cmp.Or(f.submit, f.start)
	}
	job := Job{Arrival: r.instant(arrival).Sub(unixEpoch), Runtime: f.runtime(r), Estimate: f.estimate(r), Load: 1}
	f.readSize(r, &job)
	if f.hasAllocations() {
		start := r.instant(f.start).Sub(unixEpoch)
		job.Arrival = min(job.Arrival, start)
		job.Recorded = &Allocation{Hosts: r.text(f.hosts), Wait: r.seconds(f.start, (start - job.Arrival).Seconds()), Length: job.Runtime}
		if group, _, isComponent := strings.Cut(r.text(f.id), "+"); isComponent {
			job.Recorded.Group = group
		}
		if f.end.present() && !noTime(r, f.end) {
			// Elapsed leaves out the time for which the job was suspended.
			job.Recorded.Length = cmp.Or(f.startToEnd(r), job.Runtime)
		}
	}
	return job
}

func (f sacct) runtime(r *record) time.Duration {
	switch {
	case f.elapsedRaw.present():
		return r.seconds(f.elapsedRaw, r.number(f.elapsedRaw))
	case f.elapsed.present():
		return r.clock(f.elapsed)
	case f.lacksLength(r):
		return time.Second // extendToEndOfLog corrects it.
	}
	return f.startToEnd(r)
}

func (f sacct) startToEnd(r *record) time.Duration {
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
