package workload

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

const swfFields = 18

var (
	swfStart = regexp.MustCompile(`(?im)^\W*UnixStartTime\W*?:[ \t,;]*([^\s,;"]*)`)
	swfZone  = regexp.MustCompile(`(?im)^\W*TimeZoneString\W*?:[ \t,;]*([\w/+-]+)`)
)

// swf has the columns of the Standard Workload Format 2.2, in which -1 means unknown.
type swf struct {
	id, submit, runtime, allocated, requested, estimate, memory, status column
}

func readSWF(s *sheet, t *trace) (err error) {
	s.width, s.comment = s.margin+swfFields, ";"
	if t.Start, err = swfTimeZero(s); err != nil {
		return err
	}
	f := swf{
		id: s.nth(1, "the job number"), submit: s.nth(2, "the submit time"), runtime: s.nth(4, "the run time"),
		allocated: s.nth(5, "the allocated processors"), requested: s.nth(8, "the requested processors"),
		estimate: s.nth(9, "the requested time"), memory: s.nth(10, "the requested memory"), status: s.nth(11, "the status"),
	}
	var unsummed map[float64]float64
	return s.each(func(r *record) {
		id, runtime := r.number(f.id), knownOrZero(r, f.runtime)
		if f.isPart(r) {
			if unsummed == nil {
				unsummed = f.unsummed(s)
			}
			var first bool
			runtime, first = unsummed[id]
			if !first {
				return
			}
			delete(unsummed, id)
		}
		job := Job{
			Arrival: r.seconds(f.submit, knownOrZero(r, f.submit)), Runtime: r.seconds(f.runtime, runtime),
			CPUs: r.size(f.allocated, knownOrZero(r, f.allocated)), Load: 1,
		}
		// Some logs write "no limit" as the largest integer.
		if estimate := knownOrZero(r, f.estimate); estimate <= MaxLength.Seconds() {
			job.Estimate = r.seconds(f.estimate, estimate)
		}
		if job.CPUs == 0 {
			job.CPUs = r.size(f.requested, knownOrZero(r, f.requested))
		}
		// The memory is in kilobytes for each processor.
		job.MemoryGB = r.gigabytes(f.memory, knownOrZero(r, f.memory)*float64(job.CPUs)/(1<<20))
		if r.number(f.submit) == -1 {
			t.Skipped["no submit time"]++
			return
		}
		t.add(r, job)
	})
}

// knownOrZero reads a number, and returns 0 for SWF's unknown value, -1.
func knownOrZero(r *record, c column) float64 {
	if value := r.number(c); value != -1 {
		return value
	}
	return 0
}

// isPart reports whether a row is one stretch of a job that was checkpointed or swapped out.
func (f swf) isPart(r *record) bool {
	status := r.number(f.status)
	return status >= 2 && status <= 4
}

// unsummed returns, by job number, the whole run time of each job that has parts and no row that sums them up.
func (f swf) unsummed(s *sheet) map[float64]float64 {
	totals := map[float64]float64{}
	var whole []float64
	_ = s.each(func(r *record) { // The caller's own pass reports the faults.
		if id := r.number(f.id); f.isPart(r) {
			totals[id] += knownOrZero(r, f.runtime)
		} else {
			whole = append(whole, id)
		}
	})
	for _, id := range whole {
		delete(totals, id)
	}
	return totals
}

// swfTimeZero is in the log's own zone where it names one, since its users kept that zone's hours.
func swfTimeZero(s *sheet) (time.Time, error) {
	at := swfStart.FindStringSubmatchIndex(s.Title)
	if at == nil {
		return time.Time{}, nil
	}
	text := s.Title[at[2]:at[3]]
	if text == "" || text == "0" || text == "-1" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil || seconds < 0 || seconds > lastUnixTime {
		return time.Time{}, s.errorAt(strings.Count(s.Title[:at[2]], "\n")+1, "UnixStartTime %s must be a Unix time in seconds", quote(text))
	}
	zone := s.zone
	if match := swfZone.FindStringSubmatch(s.Title); match != nil {
		if named, err := time.LoadLocation(match[1]); err == nil {
			zone = named
		}
	}
	return time.Unix(seconds, 0).In(zone), nil
}
