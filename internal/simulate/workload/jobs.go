package workload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/util/textfile"
)

// ReadJobs reads a trace, which may be gzipped. The format is one of JobFormats,
// or "" to tell by the content. Times with no offset are in zone, where nil
// means UTC. An error has a line of text for each fault, which names the file.
func ReadJobs(path, format string, zone *time.Location) (*Jobs, error) {
	if format != "" && !slices.Contains(JobFormats, format) {
		return nil, fmt.Errorf("%s: the format %q is unknown: use one of %s", path, format, strings.Join(JobFormats, ", "))
	}
	text, err := textfile.ReadUnzipped(path, maxBytes)
	if err != nil {
		return nil, err
	}
	return parseJobs(path, string(text), format, cmp.Or(zone, time.UTC))
}

var (
	jobColumns = slices.Concat(csvColumns, sacctColumns, slices.Concat(thesisColumns[:]...))
	jobReaders = map[string]func(*sheet, *trace) error{"swf": readSWF, "sacct": readSacct, "thesis": readThesis, "csv": readCSV}
)

func parseJobs(path, text, format string, zone *time.Location) (*Jobs, error) {
	s := findSheet(path, text, zone, jobColumns)
	if s == nil {
		return nil, fmt.Errorf("%s: the file has no jobs: it needs rows of numbers (swf, thesis), "+
			"a header such as arrival,runtime,nodes (csv), or the output of: %s", path, sacctCommand)
	}
	if format == "" {
		var err error
		if format, err = jobFormat(s); err != nil {
			return nil, err
		}
	}
	t := &trace{Jobs: Jobs{Skipped: map[string]int{}}}
	if err := jobReaders[format](s, t); err != nil {
		return nil, err
	}
	return t.finish(s)
}

func jobFormat(s *sheet) (string, error) {
	switch cells := s.width - s.margin; {
	case s.names == nil && cells == swfFields:
		return "swf", nil
	case s.names == nil && cells == len(thesisColumns):
		if line := s.suspectHeaderLine(jobColumns); line > 0 {
			return "", s.errorAt(line, `the header does not tell the format: name the columns as "csv" does `+
				`(arrival, runtime, nodes or cpus), or set the format to "thesis"`)
		}
		return "thesis", nil
	case s.names == nil:
		return "", s.errorAt(s.First.Line, `the row has %d cells, which fits no format: "swf" has %d, "thesis" has %d, `+
			`and "csv" and "sacct" need a header, such as arrival,runtime,nodes`, cells, swfFields, len(thesisColumns))
	case !s.named("arrival").present() && !s.named("runtime").present() && s.named(sacctColumns...).present():
		return "sacct", nil
	case cells >= len(thesisColumns) && s.named(percentNames...).present() && !s.named("load", "estimate", "cpus").present():
		return "thesis", nil
	}
	return "csv", nil
}

// trace gathers the jobs of a file.
type trace struct {
	Jobs
	// dated says that arrivals count from the Unix epoch until finish.
	dated bool
	// The earliest and the latest arrival.
	first, last timeOnLine
}

// timeOnLine is a time and the line that has it.
type timeOnLine struct {
	at   time.Duration
	line int
}

// add takes a row's job, or counts it as skipped, unless the row has a fault.
func (t *trace) add(r *record, job Job) {
	switch {
	case r.err != nil:
	case job.Runtime <= 0:
		t.Skipped["no run time"]++
	case job.Nodes == 0 && job.CPUs == 0:
		t.Skipped["no processors"]++
	case len(t.Jobs.Jobs) == MaxJobs:
		r.err = limitError{fmt.Errorf("the file has more jobs than the limit of %d: replay a shorter period", MaxJobs)}
	default:
		if t.first.line == 0 || job.Arrival < t.first.at {
			t.first = timeOnLine{job.Arrival, r.line}
		}
		if job.Arrival >= t.last.at {
			t.last = timeOnLine{job.Arrival, r.line}
		}
		if t.last.at-t.first.at > MaxLength {
			r.err = limitError{fmt.Errorf("the arrivals on lines %d and %d are further apart than the limit of %d days", t.first.line, t.last.line, MaxLength/day)}
		}
		t.Jobs.Jobs = append(t.Jobs.Jobs, job)
	}
}

func (t *trace) finish(s *sheet) (*Jobs, error) {
	jobs := t.Jobs.Jobs
	if len(jobs) == 0 {
		var reasons strings.Builder
		for _, reason := range slices.Sorted(maps.Keys(t.Skipped)) {
			fmt.Fprintf(&reasons, "; %d skipped (%s)", t.Skipped[reason], reason)
		}
		return nil, fmt.Errorf("%s: the file has no jobs to replay%s", s.path, &reasons)
	}
	if t.dated {
		t.Start = unixEpoch.Add(t.first.at).In(s.zone)
		for i := range jobs {
			jobs[i].Arrival -= t.first.at
		}
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Arrival, b.Arrival) })
	return &t.Jobs, nil
}
