package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// number is bare or null up to Slurm 22.05, and an object from 23.02.
type number int64

func (n *number) UnmarshalJSON(text []byte) error {
	var wrapped struct {
		Set    bool
		Number float64
	}
	into := any(&wrapped)
	if text[0] != '{' {
		wrapped.Set, into = true, &wrapped.Number
	}
	// Slurm's marks for "unset" and "infinite" lie just below 2^32.
	const sensible = 1<<32 - 3
	err := json.Unmarshal(text, into)
	if wrapped.Set && wrapped.Number > 0 && wrapped.Number < sensible {
		*n = number(wrapped.Number)
	}
	return err
}

// words is a list, or in older versions a string with commas.
type words []string

func (w *words) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]string)(w))
	}
	var joined string
	err := json.Unmarshal(text, &joined)
	*w = splitAt(joined, ",")
	return err
}

func splitAt(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || strings.ContainsRune(separators, r) })
}

type slurmReply struct {
	Errors []struct{ Description, Error string }
	Nodes  *[]slurmNode
	Jobs   *[]slurmJob
}

func parseSlurmReply(text []byte) (reply slurmReply, err error) {
	if err := json.Unmarshal(text, &reply); err != nil {
		return reply, fmt.Errorf("its output is not Slurm's JSON: %w", err)
	}
	if len(reply.Errors) > 0 {
		return reply, fmt.Errorf("it reports an error: %s", cmp.Or(reply.Errors[0].Description, reply.Errors[0].Error))
	}
	return reply, nil
}

type slurmNode struct {
	Name, Reason, Gres   string
	State                words
	Flags                words `json:"state_flags"`
	Partitions, Features words
	CPUs                 number
	Allocated            number  `json:"alloc_cpus"`
	Memory               number  `json:"real_memory"`
	Slurmd               *number `json:"slurmd_start_time"`
}

var (
	// slurmFree holds the states and the flags that are known to go with no job.
	slurmFree = []string{
		"IDLE", "DOWN", "DRAIN", "FAIL", "NOT_RESPONDING", "CLOUD", "DYNAMIC", "DYNAMIC_FUTURE", "DYNAMIC_NORM",
		"POWER_DOWN", "POWERED_DOWN", "POWERING_DOWN",
	}
	slurmOccupied = []string{"ALLOCATED", "MIXED", "COMPLETING", "RESERVED", "MAINTENANCE", "FUTURE"}
	gpuCount      = regexp.MustCompile(`(?:^|[,/:])gpu(?::[^,:=(]*[^\d,:=(][^,:=(]*)?(?:[:=](\d+))?(?:[,(]|$)`)
)

func parseSlurmNodes(text []byte) ([]Node, error) {
	reply, err := parseSlurmReply(text)
	if err != nil {
		return nil, err
	}
	if reply.Nodes == nil || len(*reply.Nodes) == 0 {
		return nil, errors.New("its output has no list of nodes")
	}
	return collect.Map(*reply.Nodes, slurmNode.node), nil
}

func (n slurmNode) node() Node {
	states := splitAt(strings.ToUpper(strings.Join(slices.Concat(n.State, n.Flags), "+")), "+")
	has := func(names ...string) bool {
		return slices.ContainsFunc(states, func(state string) bool { return slices.Contains(names, state) })
	}
	node := Node{
		Name: n.Name, CPUs: int(n.CPUs), GPUs: gpusIn(n.Gres), MemoryMB: int64(n.Memory), Partitions: n.Partitions, Features: n.Features,
		Occupied: n.Allocated > 0 || has(slurmOccupied...), HasJobs: n.Allocated > 0 || has("ALLOCATED", "MIXED", "COMPLETING"),
	}
	node.IsSilent = has("NOT_RESPONDING")
	if n.Slurmd != nil {
		node.Slurmd = time.Unix(int64(*n.Slurmd), 0).UTC()
	}
	if node.Occupied || !has("IDLE", "DOWN") || slices.ContainsFunc(states, func(state string) bool { return !slices.Contains(slurmFree, state) }) {
		node.Busy = "Slurm has it as " + cmp.Or(strings.ToLower(strings.Join(states, "+")), "in no state")
	}
	switch {
	case has("DRAIN") && !has("FAIL") && strings.HasPrefix(n.Reason, drainNote):
		node.Service = drainedByNapctl
	// A node that is off is down for that reason, which is nobody's decision.
	case has("DRAIN", "FAIL"), has("DOWN") && n.Reason != "Not responding":
		node.Service, node.note = drainedByOthers, n.Reason
	}
	return node
}

// gpusIn reads such lists as "gpu:v100:2(S:0-1),mps:200" and "gres/gpu=2".
func gpusIn(gres string) (total int) {
	for item := range strings.SplitSeq(gres, ",") {
		if match := gpuCount.FindStringSubmatch(item); match != nil {
			count, _ := strconv.Atoi(cmp.Or(match[1], "1"))
			total += count
		}
	}
	return total
}

type slurmJob struct {
	ID        number `json:"job_id"`
	ArrayID   number `json:"array_job_id"`
	HetID     number `json:"het_job_id"`
	Eligible  number `json:"eligible_time"`
	User      string `json:"user_name"`
	UserID    *int   `json:"user_id"`
	Tasks     string `json:"array_task_string"`
	State     words  `json:"job_state"`
	Reason    string `json:"state_reason"`
	Partition words
	Features  string
	Nodes     string
	Required  hostList `json:"required_nodes"`
	Excluded  hostList `json:"excluded_nodes"`
	NodeCount number   `json:"node_count"`
	CPUs      number
	LeastCPUs number `json:"minimum_cpus_per_node"`
	Memory    number `json:"memory_per_node"`
	PerNode   string `json:"tres_per_node"`
	PerJob    string `json:"tres_per_job"`
}

type hostList []string

func (h *hostList) UnmarshalJSON(text []byte) error {
	var parts words
	err := json.Unmarshal(text, &parts)
	if err == nil {
		*h, err = expand(strings.Join(parts, ","))
	}
	return err
}

func expand(list string) (names []string, err error) {
	if list == "" {
		return nil, nil
	}
	hosts, err := fleet.ExpandHosts(list)
	for _, host := range hosts {
		names = append(names, host.Name)
	}
	return names, err
}

var (
	slurmEnded = []string{"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
	// wantsNodes matches the reasons for waiting that more nodes can end.
	wantsNodes = regexp.MustCompile(`^(None|Resources|Priority|NodeDown|ReqNodeNotAvail.*|Nodes.required.*|)$`)
	// plainFeatures matches the constraints that are one choice, or a list with no choice. Any other is not narrowed by.
	plainFeatures = regexp.MustCompile(`^[\w.:=+-]+((\|[\w.:=+-]+)+|([&,][\w.:=+-]+)*)$`)
)

func parseSlurmJobs(text []byte) (jobs []Job, err error) {
	reply, err := parseSlurmReply(text)
	if err != nil {
		return nil, err
	}
	if reply.Jobs == nil {
		return nil, errors.New("its output has no list of jobs")
	}
	for _, j := range *reply.Jobs {
		job := Job{IDs: []string{fmt.Sprint(j.ID)}, User: j.owner()}
		if group := cmp.Or(j.ArrayID, j.HetID); group != 0 {
			job.IDs = append(job.IDs, fmt.Sprint(group))
		}
		switch {
		case len(j.State) == 1 && slices.Contains(slurmEnded, j.State[0]):
			continue
		case !slices.Contains(j.State, "PENDING"):
			if job.Hosts, err = expand(j.Nodes); err != nil {
				return nil, fmt.Errorf("job %d: %w", j.ID, err)
			}
		case wantsNodes.MatchString(j.Reason):
			job.Waits = []jobRequest{j.ask()}
			if j.Eligible > 0 {
				job.Since = time.Unix(int64(j.Eligible), 0)
			}
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// owner looks up the number that Slurm gives where it has not looked up the name.
func (j slurmJob) owner() string {
	if j.User != "" || j.UserID == nil {
		return j.User
	}
	if known, err := user.LookupId(strconv.Itoa(*j.UserID)); err == nil {
		return known.Username
	}
	return fmt.Sprint("uid ", *j.UserID)
}

func (j slurmJob) ask() jobRequest {
	ask := jobRequest{
		Nodes: max(int(j.NodeCount), 1), CPUs: int(j.CPUs), Copies: tasksIn(j.Tasks), LeastCPUs: int(j.LeastCPUs), LeastMemoryMB: int64(j.Memory),
		LeastGPUs: max(gpusIn(j.PerNode), min(gpusIn(j.PerJob), 1)), Partitions: j.Partition, Required: j.Required, Excluded: j.Excluded,
	}
	if plainFeatures.MatchString(j.Features) {
		for _, choice := range splitAt(j.Features, "&,") {
			ask.Features = append(ask.Features, splitAt(choice, "|"))
		}
	}
	return ask
}

// tasksIn counts the tasks of an array, such as "1-9:2,20%3", that may run at one time.
func tasksIn(text string) (count int) {
	ranges, most, _ := strings.Cut(text, "%")
	for _, item := range splitAt(ranges, ",") {
		first, last, step := 0, 0, 1
		if n, _ := fmt.Sscanf(item, "%d-%d:%d", &first, &last, &step); n < 2 {
			last = first
		}
		count += max(last-first, 0)/max(step, 1) + 1
	}
	if limit, err := strconv.Atoi(most); err == nil {
		count = min(count, limit)
	}
	return max(count, 1)
}
