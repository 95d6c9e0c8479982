package slurm

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// options is all that a job's request is worked out from. Jobs with equal options share a request.
type options struct {
	Partitions  list   `json:"partition"`
	Reservation string `json:"resv_name"`
	Constraint  string `json:"features"`
	Required    list   `json:"required_nodes"`
	Excluded    list   `json:"excluded_nodes"`
	Shared      list   `json:"shared"`

	// NodeCount is Slurm's estimate, which for a range of nodes is its top. Totals has the bottom, as in "cpu=8,node=2".
	NodeCount    number `json:"node_count"`
	MostNodes    number `json:"max_nodes"`
	Totals       string `json:"tres_req_str"`
	Tasks        number `json:"tasks"`
	TasksPerNode number `json:"tasks_per_node"`
	CPUs         number `json:"cpus"`
	CPUsPerTask  number `json:"cpus_per_task"`
	CPUsPerNode  number `json:"minimum_cpus_per_node"`

	MemoryPerNode  number `json:"memory_per_node"`
	MemoryPerCPU   number `json:"memory_per_cpu"`
	Scratch        number `json:"minimum_tmp_disk_per_node"`
	Sockets        number `json:"sockets_per_node"`
	CoresPerSocket number `json:"cores_per_socket"`
	ThreadsPerCore number `json:"threads_per_core"`

	GresPerJob    string `json:"tres_per_job"`
	GresPerNode   string `json:"tres_per_node"`
	GresPerSocket string `json:"tres_per_socket"`
	GresPerTask   string `json:"tres_per_task"`
	CPUsPerGres   string `json:"cpus_per_tres"`
	MemoryPerGres string `json:"memory_per_tres"`
}

// request has a choice for each partition, and for each feature of a matching constraint.
func (o options) request(settings Settings) (*scheduler.Request, error) {
	chunk, err := o.chunk(settings)
	request := &scheduler.Request{Reservation: o.Reservation}
	partitions := o.Partitions.words()
	if len(partitions) == 0 {
		partitions = []string{""}
	}
	for _, chunk.Partition = range partitions {
		for _, way := range parseConstraint(o.Constraint) {
			request.Choices = append(request.Choices, []scheduler.Chunk{way.narrow(chunk)})
		}
	}
	return request, err
}

func (o options) chunk(settings Settings) (chunk scheduler.Chunk, err error) {
	chunk = scheduler.Chunk{
		LeastNodes: o.leastNodes(), MostNodes: int(o.MostNodes), PerNode: parseGres(o.GresPerNode),
		Has: scheduler.Amounts{
			scheduler.Scratch: int64(o.Scratch), sockets: int64(o.Sockets), coresPerSocket: int64(o.CoresPerSocket), threadsPerCore: int64(o.ThreadsPerCore),
		},
		IsExclusive: o.Shared.has("none") || settings.givesWholeNodes(), TakesWholeCores: settings.givesWholeCores(), ThreadsPerCore: int(o.ThreadsPerCore),
	}
	if chunk.MostNodes < chunk.LeastNodes {
		chunk.MostNodes = 0
	}
	for name, count := range parseGres(o.GresPerSocket) {
		chunk.PerNode[name] = max(chunk.PerNode[name], count*int64(max(o.Sockets, 1)))
	}
	chunk.PerNode[scheduler.CPUs], chunk.PerNode[scheduler.Memory] = int64(max(o.CPUsPerNode, 1)), int64(o.MemoryPerNode)
	if chunk.IsExclusive && settings.countsMemory() {
		chunk.MemoryPerCPU = int64(o.MemoryPerCPU) // The job gets every CPU of its nodes.
	}
	o.addImplied(chunk.PerNode)
	o.addParts(&chunk)

	if !settings.countsMemory() {
		chunk.Has[scheduler.Memory] = chunk.PerNode[scheduler.Memory]
		delete(chunk.PerNode, scheduler.Memory)
		for _, part := range chunk.Parts {
			delete(part.Each, scheduler.Memory)
		}
	} else if settings != nil && o.MemoryPerNode == 0 && o.MemoryPerCPU == 0 && o.MemoryPerGres == "" {
		// Slurm has put in any default by now. A job with no amount gets all of a node's memory.
		chunk.IsExclusive = true
	}

	if chunk.Excluded, err = expand(string(o.Excluded)); err != nil {
		return chunk, err
	}
	chunk.Required, err = expand(string(o.Required))
	if chunk.MostNodes > 0 && len(chunk.Required) > chunk.MostNodes {
		// From Slurm 23.02, a list that is longer than the job is wide is one to choose from.
		chunk.Required, chunk.Among = nil, chunk.Required
	}
	return chunk, err
}

func (o options) leastNodes() int {
	if count, err := strconv.Atoi(total(o.Totals, "node")); err == nil && count > 0 {
		return count
	}
	return int(max(o.NodeCount, 1))
}

// total finds a value in a list such as "cpu=8,mem=2G,node=2".
func total(totals, name string) string {
	_, rest, _ := strings.Cut(","+totals, ","+name+"=")
	value, _, _ := strings.Cut(rest, ",")
	return value
}

// addParts adds the tasks, and what --gpus asks for the job as a whole.
func (o options) addParts(chunk *scheduler.Chunk) {
	tasks := max(int(cmp.Or(o.Tasks, o.CPUs/max(o.CPUsPerTask, 1))), chunk.LeastNodes)
	task := parseGres(o.GresPerTask)
	// Slurm 22.05 leaves cpus_per_task out of its JSON.
	task[scheduler.CPUs] = int64(max(o.CPUsPerTask, o.CPUs/number(tasks), 1))
	o.addImplied(task)

	ofJob, withGPUs := parseGres(o.GresPerJob), int64(0)
	for _, name := range slices.Sorted(maps.Keys(ofJob)) {
		one := scheduler.Amounts{name: 1}
		if untyped, _, isTyped := strings.Cut(name, ":"); isTyped {
			one[untyped] = 1
		}
		count := ofJob[name]
		for other, typed := range ofJob {
			if strings.HasPrefix(other, name+":") {
				count -= typed
			}
		}
		o.addImplied(one)
		if count > 0 {
			chunk.Parts = append(chunk.Parts, scheduler.Part{Count: int(count), Each: one})
		}
		withGPUs += max(count, 0) * one[scheduler.CPUs]
	}
	// The tasks run on the CPUs that come with the GPUs, if those are enough.
	if withGPUs > 0 {
		if further := int64(tasks) - withGPUs; further > 0 {
			one := scheduler.Amounts{scheduler.CPUs: 1}
			o.addImplied(one)
			chunk.Parts = append(chunk.Parts, scheduler.Part{Count: int(further), Each: one})
		}
		task = scheduler.Amounts{}
	}
	chunk.Parts = append(chunk.Parts, scheduler.Part{Count: tasks, Each: task, MostPerNode: int(o.TasksPerNode)})
	// Each node has a task. Only a job that gave no number of tasks gets more of them for the sake of its GPUs, which Slurm's estimate shows.
	if len(ofJob) > 0 && chunk.MostNodes == 0 && int(o.NodeCount) <= tasks {
		chunk.MostNodes = tasks
	}
}

// addImplied raises the CPUs to what --cpus-per-gpu implies, and the memory to what --mem-per-gpu and --mem-per-cpu do.
func (o options) addImplied(amounts scheduler.Amounts) {
	raise := func(resource string, to int64) {
		if to > amounts[resource] {
			amounts[resource] = to
		}
	}
	for resource, perGres := range map[string]string{scheduler.CPUs: o.CPUsPerGres, scheduler.Memory: o.MemoryPerGres} {
		for name, each := range parseGres(perGres) {
			raise(resource, each*amounts[name])
		}
	}
	raise(scheduler.Memory, int64(o.MemoryPerCPU)*amounts[scheduler.CPUs])
}
