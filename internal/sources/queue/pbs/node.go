package pbs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

var (
	// The node's own report can know of a job that the server has lost.
	reportedJob = regexp.MustCompile(`(^|,)jobs=[^,\s]`)
	// OpenPBS writes these comments itself and clears them when the node is back. A copy would stay for good.
	serversComment = regexp.MustCompile(`^node down: (communication closed|by mom|write_err|mcast failed!|could not send job to mom|cannot open TCP stream: .* \(\d+\))$`)
	fullStates     = []string{"job-exclusive", "job-sharing", "job-busy", "busy", "maintenance"}
	reservedStates = []string{"reserve", "resv-exclusive"}
)

// node sums up a host's vnodes.
func (h host) node() scheduler.Node {
	node := scheduler.Node{Name: h.name, Size: scheduler.Amounts{}, Used: scheduler.Amounts{}, Threads: 1}
	var states, comments []string
	offline, full, withCPUs := 0, 0, 0
	for _, vnode := range h.vnodes {
		own := scheduler.Split(vnode.values["state"], ",")
		isIn := func(list ...string) bool {
			return slices.ContainsFunc(own, func(state string) bool { return slices.Contains(list, state) })
		}
		hasJobs, isReserved := vnode.occupants(isIn("down"))
		node.HasJobs = node.HasJobs || hasJobs
		node.IsReserved = node.IsReserved || isReserved || isIn(reservedStates...)
		node.IsSilent = node.IsSilent || isIn("down", "state-unknown")
		isAtRest := func(state string) bool {
			return state == "free" || state == "offline" || state == "down" || state == "state-unknown" && isIn("down")
		}
		if len(own) == 0 || len(collect.Filter(own, isAtRest)) < len(own) {
			node.Busy = "PBS has it as " + cmp.Or(vnode.values["state"], "in no state")
		}
		if isIn("offline") {
			offline++
		}
		// The first vnode of a divided host usually has no CPUs, and so is always free.
		if vnode.values[availablePrefix+"ncpus"] != "0" {
			withCPUs++
			if isIn(fullStates...) {
				full++
			}
		}
		if last := parseTime(vnode.values["last_used_time"]); last.After(node.IdleSince) {
			node.IdleSince = last
		}
		states, comments = appendNew(states, own...), appendNew(comments, vnode.comment())
		node.Partitions = appendNew(node.Partitions, scheduler.Split(vnode.values["queue"], "")...)
		vnode.addTorqueResources(&node)
		vnode.addResources(&node, hasJobs)
	}
	node.State, node.IsFull = strings.Join(states, ","), full == withCPUs
	switch {
	case node.HasJobs:
		node.Busy = "PBS has a job on it"
	case node.IsReserved && node.Busy == "":
		node.Busy = "PBS has a reservation on it"
	}
	h.setService(&node, comments, offline)
	return node
}

// setService is given the different comments of the vnodes, and how many vnodes are offline.
func (h host) setService(node *scheduler.Node, comments []string, offline int) {
	d, isMarked := dialectOf(h.isOpenPBS()), false
	if len(comments) == 1 && comments[0] != various {
		node.Reason, node.Note, isMarked = d.read(comments[0])
		node.HasNoRoomForMark = !isMarked && !d.hasRoom(node.Note)
	} else {
		// pbsnodes would give every vnode the same comment.
		node.Note = strings.Join(collect.Filter(comments, func(comment string) bool { return comment != "" }), noteSeparator)
		node.HasNoRoomForMark = true
	}
	switch {
	case offline == len(h.vnodes) && isMarked:
		node.Service = scheduler.DrainedByNapctl
	case offline > 0:
		node.Service, node.Reason = scheduler.DrainedByOthers, ""
	default:
		node.HasStaleMark, node.Reason = isMarked, ""
	}
}

func (vnode record) comment() string {
	comment := cmp.Or(vnode.values["note"], vnode.values["comment"])
	if serversComment.MatchString(comment) {
		return ""
	}
	return comment
}

// occupants says what has a share of a vnode. A reservation's CPUs count as assigned while it runs.
func (vnode record) occupants(isDown bool) (hasJobs, isReserved bool) {
	isAssigned := count(vnode.values[assignedPrefix+"ncpus"]) > 0
	// The report of a node that is down is an old one.
	hasJobs = strings.TrimSpace(vnode.values["jobs"]) != "" || !isDown && reportedJob.MatchString(vnode.values["status"])
	isReserved = !hasJobs && isAssigned && vnode.values["resv"] != ""
	return hasJobs || isAssigned && !isReserved, isReserved
}

// resourceName gives the resources that every scheduler has their common names.
func resourceName(name string) string {
	switch name {
	case "ncpus":
		return scheduler.CPUs
	case "mem":
		return scheduler.Memory
	case "ngpus":
		return scheduler.GPUs
	}
	return name
}

// addResources adds what a vnode of OpenPBS has. The host and vnode resources are left out, since they would make every node unlike the rest.
func (vnode record) addResources(node *scheduler.Node, hasJobs bool) {
	for key, value := range vnode.values {
		name, isResource := strings.CutPrefix(key, availablePrefix)
		// A value such as "@n1[0]" points to the vnode that has the resource.
		if !isResource || name == "host" || name == "vnode" || value == various || strings.HasPrefix(value, "@") {
			continue
		}
		assigned, isCounted := vnode.values[assignedPrefix+name]
		size, isNumber := parseQuantity(value, false)
		if isNumber {
			node.Size[resourceName(name)] += size.down()
		}
		// What a reservation has set aside is there for its jobs.
		if used, _ := parseQuantity(assigned, size.isSize); isNumber && hasJobs && used.value > 0 {
			node.Used[resourceName(name)] += used.up()
		}
		// A number that PBS does not count may be a string, as in "rack=12".
		if !isNumber || !isCounted && !size.isSize && name == resourceName(name) {
			for item := range strings.SplitSeq(value, ",") {
				node.Features = append(node.Features, name+"="+strings.TrimSpace(item))
			}
		}
	}
	slices.Sort(node.Features)
	node.Features = slices.Compact(node.Features)
}

// addTorqueResources adds what a node of Torque has. Torque does not tell how much memory its jobs have been given.
func (vnode record) addTorqueResources(node *scheduler.Node) {
	add := func(amounts scheduler.Amounts, name string, amount int64) {
		if amount > 0 {
			amounts[name] += amount
		}
	}
	add(node.Size, scheduler.CPUs, int64(count(vnode.values["np"])))
	add(node.Size, scheduler.GPUs, int64(count(vnode.values["gpus"])))
	add(node.Size, "mics", int64(count(vnode.values["mics"])))
	add(node.Used, scheduler.GPUs, int64(strings.Count(vnode.values["gpu_status"], "gpu_state=Exclusive")))
	for item := range strings.SplitSeq(vnode.values["status"], ",") {
		name, value, _ := strings.Cut(item, "=")
		if resource, isSize := torqueSizes[name]; isSize {
			size, _ := parseQuantity(value, true)
			add(node.Size, resource, size.down())
		}
	}
	if vnode.values["np"] != "" {
		// The list is of slots and their jobs, as in "0,2-3/7.server, 4/8.server".
		for _, item := range scheduler.Split(vnode.values["jobs"], ",") {
			slots, _, _ := strings.Cut(item, "/")
			first, last, _ := strings.Cut(slots, "-")
			add(node.Used, scheduler.CPUs, int64(max(count(last)-count(first), 0)+1))
		}
	}
	node.Features = append(node.Features, scheduler.Split(vnode.values["properties"], ",")...)
}

// torqueSizes has the resources in a node's status. Its totmem includes the swap space.
var torqueSizes = map[string]string{"physmem": scheduler.Memory, "totmem": "vmem"}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
