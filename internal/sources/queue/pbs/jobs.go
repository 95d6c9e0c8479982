package pbs

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

const (
	resourcePrefix = "Resource_List."
	taskPrefix     = "req_information."
)

// ask is the text of a request, and the value that its jobs share. That is filled in once the nodes are known.
type ask struct {
	queue   string
	values  map[string]string
	request *scheduler.Request
}

func (a ask) resource(name string) string { return a.values[resourcePrefix+name] }

// isAsked reports whether an attribute has a bearing on a job's Request.
func isAsked(name string) bool {
	return strings.HasPrefix(name, resourcePrefix) && !strings.HasSuffix(name, "walltime") && !strings.HasSuffix(name, "cput") ||
		strings.HasPrefix(name, taskPrefix) || name == "schedselect" || name == "node_exclusive" || name == "queue"
}

var jobAttributes = collect.Set([]string{
	"Job_Owner", "job_state", "exec_host", "comment", "etime", "qtime", "Execution_Time",
	resourcePrefix + "walltime", resourcePrefix + "min_walltime",
	"array_indices_remaining", "array_state_count", "max_run_subjobs", "job_array_request",
})

// jobListing is the output of qstat -f.
type jobListing struct {
	jobs []scheduler.Job
	asks []ask

	requests map[string]*scheduler.Request
	// counted has the arrays of OpenPBS, whose own record counts their waiting subjobs.
	counted map[string]bool
	// itemized has the arrays whose tasks are listed, and summaries the place in jobs of each record for a whole array of Torque.
	itemized  map[string]bool
	summaries map[string]int
}

func parseJobs(text io.Reader) (jobListing, error) {
	l := jobListing{requests: map[string]*scheduler.Request{}, counted: map[string]bool{}, itemized: map[string]bool{}, summaries: map[string]int{}}
	isUnderstood, err := scanRecords(text, "Job Id: ", "  ", func(name string) bool { return jobAttributes[name] || isAsked(name) }, l.add)
	if err != nil || !isUnderstood {
		return jobListing{}, cmp.Or(err, errors.New("its output is not that of qstat -f"))
	}
	for array, i := range l.summaries {
		if l.itemized[array] {
			l.jobs[i].Request, l.jobs[i].Copies = nil, 0
		}
	}
	return l, nil
}

func (l *jobListing) add(r record) {
	// The ID is "7.server", "7[].server" for an array, or "7[2].server" for one of its tasks.
	id, _, _ := strings.Cut(r.name, ".")
	array, index, _ := strings.Cut(id, "[")
	job := scheduler.Job{IDs: []string{array}}
	isTask := index != "" && index != "]"
	if isTask {
		job.IDs, l.itemized[array] = []string{id, array}, true
	}
	if _, isCounted := r.values["array_indices_remaining"]; isCounted && !isTask {
		l.counted[array] = true
	}
	job.User, _, _ = strings.Cut(r.values["Job_Owner"], "@")
	switch r.values["job_state"] {
	case "C", "F", "X", "M":
		return
	case "H", "W", "T":
	case "Q", "B":
		// OpenPBS lists an array before its subjobs.
		if isTask && l.counted[array] {
			return
		}
		if !isTask && r.values["job_array_request"] != "" {
			l.summaries[array] = len(l.jobs)
		}
		l.describeWait(&job, r, r.copies(isTask))
	default:
		job.Hosts = hostList(r.values["exec_host"])
	}
	l.jobs = append(l.jobs, job)
}

var activeSubjobs = regexp.MustCompile(`(?:Running|Exiting):(\d+)`)

// copies returns how many jobs a queued record stands for, of those that could start now. Torque puts a hold on the
// tasks that are over an array's slot limit, so a task that is queued counts.
func (r record) copies(isTask bool) int {
	remaining, isCounted := r.values["array_indices_remaining"]
	switch {
	case isTask:
	case isCounted && remaining == "-":
		return 0
	case isCounted || r.values["job_array_request"] != "":
		tasks, limit := scheduler.CountTasks(cmp.Or(remaining, r.values["job_array_request"]))
		limit = cmp.Or(count(r.values["max_run_subjobs"]), limit)
		if limit > 0 {
			for _, match := range activeSubjobs.FindAllStringSubmatch(r.values["array_state_count"], -1) {
				limit -= count(match[1])
			}
			tasks = min(tasks, limit)
		}
		return min(tasks, mostCount)
	}
	if r.values["job_state"] == "B" {
		return 0
	}
	return 1
}

func (l *jobListing) describeWait(job *scheduler.Job, r record, copies int) {
	job.Reason = waitReason(r.values["comment"])
	notBefore := parseTime(r.values["Execution_Time"])
	if copies <= 0 || notBefore.After(time.Now()) || waitsForPolicy(job.Reason) {
		return
	}
	job.Request, job.Copies = l.requestFor(r), copies
	job.IsOutranked = containsAny(job.Reason, outrankedPhrases)
	job.Since = parseTime(cmp.Or(r.values["etime"], r.values["qtime"]))
	if notBefore.After(job.Since) {
		job.Since = notBefore
	}
	job.TimeLimit = parseDuration(cmp.Or(r.values[resourcePrefix+"min_walltime"], r.values[resourcePrefix+"walltime"]))
}

func (l *jobListing) requestFor(r record) *scheduler.Request {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		if isAsked(name) {
			key.WriteString(name + "=" + r.values[name] + "\n")
		}
	}
	request := l.requests[key.String()]
	if request == nil {
		request = &scheduler.Request{}
		l.requests[key.String()], l.asks = request, append(l.asks, ask{r.values["queue"], r.values, request})
	}
	return request
}

// waitReason returns what the scheduler has said in a job's comment, which a person may have written instead.
func waitReason(comment string) string {
	if prefix, reason, _ := strings.Cut(comment, ": "); prefix == "Not Running" || prefix == "Can Never Run" {
		return reason
	}
	return ""
}

// The phrases are from the messages of OpenPBS's scheduler and of Torque's pbs_sched.
var (
	policyPhrases = []string{
		" limit", "Queue not ", "Queue is configured to be ignored", "edicated time", "primetime", "Job will cross into",
		"amount of queue resource", "amount of server resource", "zero shares", "job_sort_formula", "Max token usage",
	}
	outrankedPhrases = []string{"top job", "strict sorted order", "Strict fifo order", "starving job", "backfill job"}
	// These may name a limit too. Another node would lift it, or else it is counted from the array's own record.
	nodePhrases = []string{"Node has reached", "Insufficient amount of resource", "running subjobs limit"}
)

// waitsForPolicy reports whether a job waits for something that more nodes would not change, such as a limit on its user.
func waitsForPolicy(reason string) bool {
	return containsAny(reason, policyPhrases) && !containsAny(reason, nodePhrases)
}

func containsAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
