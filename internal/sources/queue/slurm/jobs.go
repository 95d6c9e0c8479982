package slurm

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

// jobRecord is a job as Slurm lists it. Each component of a heterogeneous job has one, and the waiting tasks of an array share one.
type jobRecord struct {
	ID        number `json:"job_id"`
	ArrayID   number `json:"array_job_id"`
	HetID     number `json:"het_job_id"`
	Tasks     string `json:"array_task_string"`
	MostTasks number `json:"array_max_tasks"`
	User      string `json:"user_name"`
	UserID    *int   `json:"user_id"`
	State     list   `json:"job_state"`
	Reason    string `json:"state_reason"`
	Nodes     string `json:"nodes"`
	Eligible  number `json:"eligible_time"`
	End       number `json:"end_time"`
	// These are in minutes.
	TimeLimit number  `json:"time_limit"`
	LeastTime number  `json:"time_minimum"`
	Options   options `json:",inline"`
}

var endedStates = []string{"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}

// wantsNodes reports whether more nodes may end a wait. Slurm says "Reservation" for any job while its only nodes that
// are not drained have a reservation ahead.
func wantsNodes(reason string) bool {
	return slices.Contains([]string{"", "None", "Resources", "Priority", "NodeDown", "Reservation"}, reason) ||
		strings.HasPrefix(reason, "ReqNodeNotAvail") || strings.HasPrefix(reason, "Nodes required") || strings.HasPrefix(reason, "Nodes_required")
}

// unfitReasons are those of a job that asks for more nodes than its partition gives, or for nodes that it does not have.
var unfitReasons = []string{"BadConstraints", "PartitionConfig", "PartitionNodeLimit"}

// jobList turns records into jobs.
type jobList struct {
	settings Settings
	jobs     []scheduler.Job
	requests map[options]*scheduler.Request
	users    map[int]string
	// components has the places in jobs of each waiting heterogeneous job. limits has an array's limit by its place, and running counts each array's tasks.
	components map[number][]int
	limits     map[int]int
	running    map[string]int
}

func newJobList(settings Settings) *jobList {
	return &jobList{
		settings: settings, requests: map[options]*scheduler.Request{}, users: map[int]string{},
		components: map[number][]int{}, limits: map[int]int{}, running: map[string]int{},
	}
}

func (l *jobList) add(j *jobRecord) (err error) {
	if slices.Contains(endedStates, string(j.State)) {
		return nil
	}
	job := scheduler.Job{IDs: []string{fmt.Sprint(j.ID)}, User: l.owner(j)}
	if group := cmp.Or(j.ArrayID, j.HetID); group != 0 {
		job.IDs = append(job.IDs, fmt.Sprint(group))
	}
	switch {
	case !j.State.has("PENDING"):
		job.Hosts, err = expand(j.Nodes)
		if j.End > 0 {
			job.Ends = time.Unix(int64(j.End), 0)
		}
		if j.ArrayID != 0 {
			l.running[job.IDs[1]]++
		}
	case j.HetID != 0:
		l.components[j.HetID] = append(l.components[j.HetID], len(l.jobs))
		fallthrough
	default:
		err = l.noteWait(&job, j)
	}
	l.jobs = append(l.jobs, job)
	if err != nil {
		return fmt.Errorf("job %d: %w", j.ID, err)
	}
	return nil
}

func (l *jobList) noteWait(job *scheduler.Job, j *jobRecord) (err error) {
	if slices.Contains(unfitReasons, j.Reason) {
		job.Reason, job.UnfitFor = j.Reason, j.Options.Partitions.words()
	}
	if !wantsNodes(j.Reason) {
		return nil
	}
	if l.requests[j.Options] == nil {
		l.requests[j.Options], err = j.Options.request(l.settings)
	}
	count, limit := scheduler.CountTasks(j.Tasks)
	job.Request, job.Copies, job.Reason, job.IsOutranked = l.requests[j.Options], max(count, 1), j.Reason, j.Reason == "Priority"
	job.TimeLimit = time.Duration(min(cmp.Or(j.LeastTime, j.TimeLimit), 1e7)) * time.Minute
	if j.Eligible > 0 {
		job.Since = time.Unix(int64(j.Eligible), 0)
	}
	limit = cmp.Or(limit, int(j.MostTasks))
	if limit > 0 {
		l.limits[len(l.jobs)] = limit
	}
	return err
}

// finish works out what depends on several records.
func (l *jobList) finish() []scheduler.Job {
	for i, limit := range l.limits {
		job := &l.jobs[i]
		job.Copies = max(min(job.Copies, limit-l.running[job.IDs[len(job.IDs)-1]]), 1)
	}
	for _, places := range l.components {
		whole := joined(collect.Map(places, func(i int) *scheduler.Request { return l.jobs[i].Request }))
		for _, i := range places {
			l.jobs[i].Request = nil
		}
		l.jobs[slices.MinFunc(places, func(a, b int) int { return fleet.CompareNames(l.jobs[a].IDs[0], l.jobs[b].IDs[0]) })].Request = whole
	}
	return l.jobs
}

// mostChoices bounds the combinations of a heterogeneous job's partitions and matching constraints.
const mostChoices = 64

// joined returns the request of a heterogeneous job, whose components start together, each on its own nodes.
// It is nil if a component waits for anything else than nodes.
func joined(components []*scheduler.Request) *scheduler.Request {
	if slices.Contains(components, nil) {
		return nil
	}
	whole := &scheduler.Request{Choices: [][]scheduler.Chunk{nil}, Arrangement: scheduler.Scatter, Reservation: components[0].Reservation}
	for _, component := range components {
		var choices [][]scheduler.Chunk
		for _, earlier := range whole.Choices {
			for _, choice := range component.Choices {
				choices = append(choices, slices.Concat(earlier, choice))
			}
		}
		whole.Choices = choices[:min(len(choices), mostChoices)]
	}
	return whole
}

// owner looks up the number that Slurm gives where it has not looked up the name.
func (l *jobList) owner(j *jobRecord) string {
	if j.User != "" || j.UserID == nil {
		return j.User
	}
	if id := *j.UserID; l.users[id] == "" {
		l.users[id] = fmt.Sprint("uid ", id)
		if known, err := user.LookupId(strconv.Itoa(id)); err == nil {
			l.users[id] = known.Username
		}
	}
	return l.users[*j.UserID]
}

func expand(hosts string) ([]string, error) {
	if hosts == "" {
		return nil, nil
	}
	expanded, err := fleet.ExpandHosts(hosts)
	return collect.Map(expanded, func(host fleet.Host) string { return host.Name }), err
}
