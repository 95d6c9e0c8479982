package pbs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// These words in a nodes statement are no properties. Most set the mode of the GPUs.
var modeWords = []string{"default", "shared", "exclusive", "exclusive_thread", "exclusive_process", "prohibited", "reseterr"}

// torqueChunks reads a job that has no select statement. Torque may put the parts of "nodes=2:ppn=4+1:ppn=2" on the same nodes.
func (c *cluster) torqueChunks(a ask) []scheduler.Chunk {
	chunks := c.nodesChunks(a.resource("nodes"))
	if procs := count(a.resource("procs")); procs > 0 {
		chunks = append(chunks, tasks(procs, 1))
	}
	if len(chunks) == 0 {
		chunks = taskChunks(a)
	}
	if len(chunks) == 0 {
		chunks = []scheduler.Chunk{tasks(1, 1)}
	}
	// These are for a job on one machine. Its queue may have added "nodes=1".
	if part := chunks[0].Parts[0]; len(chunks) == 1 && part.Count == 1 {
		raise(part.Each, scheduler.CPUs, int64(count(a.resource("ncpus"))))
		raise(part.Each, scheduler.GPUs, int64(count(cmp.Or(a.resource("gpus"), a.resource("ngpus")))))
		raise(part.Each, "mics", int64(count(a.resource("mics"))))
	}
	addMemory(chunks, scheduler.Memory, a.resource("mem"), a.resource("pmem"))
	if c.allTellVmem {
		addMemory(chunks, "vmem", a.resource("vmem"), a.resource("pvmem"))
	}
	policy := strings.ToLower(a.resource("naccesspolicy"))
	isExclusive, _ := parseBoolean(a.values["node_exclusive"])
	for i := range chunks {
		chunk := &chunks[i]
		chunk.IsExclusive = chunk.IsExclusive || isExclusive || policy == "singlejob" || policy == "singletask"
		if policy == "singletask" {
			chunk.Parts[0].MostPerNode = 1
		}
		requireFeatures(chunk, a.resource("feature"))
		// A queue's resources_default.neednodes ties it to the nodes with a property.
		if needed := a.resource("neednodes"); c.features[needed] && needed != a.resource("nodes") {
			require(chunk, needed)
		}
		if len(chunk.Among) == 0 {
			chunk.Among = hostList(cmp.Or(a.resource("hostlist"), a.resource("host")))
		}
	}
	return chunks
}

func tasks(count, cpus int) scheduler.Chunk {
	return scheduler.Chunk{Parts: []scheduler.Part{{Count: count, Each: scheduler.Amounts{scheduler.CPUs: int64(cpus)}}}, LeastNodes: 1}
}

func raise(amounts scheduler.Amounts, name string, least int64) {
	if least > amounts[name] {
		amounts[name] = least
	}
}

// nodesChunks reads a statement such as "2:ppn=8:gpus=1:ib+n7:ppn=2#excl". What follows a # is for every part.
func (c *cluster) nodesChunks(statement string) (chunks []scheduler.Chunk) {
	statement, suffixes, _ := strings.Cut(statement, "#")
	for _, text := range scheduler.Split(statement, "+|") {
		chunk := tasks(1, 1)
		part := &chunk.Parts[0]
		for i, item := range scheduler.Split(strings.TrimPrefix(text, "nodes=")+":"+suffixes, ":#") {
			_, isHost := c.hosts[strings.ToLower(item)]
			switch name, value, hasValue := strings.Cut(item, "="); {
			case i == 0 && count(item) > 0:
				part.Count = count(item)
			case name == "ppn":
				raise(part.Each, scheduler.CPUs, int64(count(value)))
			case name == "gpus":
				raise(part.Each, scheduler.GPUs, int64(count(value)))
			case name == "mics":
				raise(part.Each, name, int64(count(value)))
			case hasValue || slices.Contains(modeWords, strings.ToLower(item)):
			case c.features[item]:
				require(&chunk, item)
			case item == "excl":
				chunk.IsExclusive = true
			// Each node has its own name as a property.
			case isHost || i == 0:
				chunk.Among = []string{c.hostOf(item)}
			default:
				require(&chunk, item)
			}
		}
		part.MostPerNode, chunk.LeastNodes, chunk.MostNodes = 1, part.Count, part.Count
		chunks = append(chunks, chunk)
	}
	return chunks
}

// taskChunks reads the requests of qsub -L, which qstat shows in lines such as "req_information.lprocs.0 = 4".
func taskChunks(a ask) (chunks []scheduler.Chunk) {
	for {
		index := len(chunks)
		value := func(name string) string { return a.values[fmt.Sprint(taskPrefix, name, ".", index)] }
		if count(value("task_count")) == 0 {
			return chunks
		}
		chunk := tasks(count(value("task_count")), max(count(value("lprocs")), 1))
		part := &chunk.Parts[0]
		memory, _ := parseQuantity(value("memory"), true)
		raise(part.Each, scheduler.Memory, memory.up())
		raise(part.Each, scheduler.GPUs, int64(count(value("gpus"))))
		raise(part.Each, "mics", int64(count(value("mics"))))
		part.MostPerNode = count(value("maxtpn"))
		if value("node") != "" || value("lprocs") == "all" {
			part.MostPerNode, chunk.IsExclusive = 1, true
		}
		chunk.IsExclusive = chunk.IsExclusive || value("single_job_access") != ""
		chunk.Among = hostList(value("hostlist"))
		requireFeatures(&chunk, value("features"))
		chunks = append(chunks, chunk)
	}
}

// addMemory gives each task its share of the job's total, or the amount for each of its processes if that is more.
func addMemory(chunks []scheduler.Chunk, name, totalText, perProcessText string) {
	total, _ := parseQuantity(totalText, true)
	perProcess, _ := parseQuantity(perProcessText, true)
	cpus := 0.0
	for _, chunk := range chunks {
		cpus += float64(chunk.Parts[0].Count) * float64(chunk.Parts[0].Each[scheduler.CPUs])
	}
	for _, chunk := range chunks {
		each := chunk.Parts[0].Each
		own := float64(each[scheduler.CPUs])
		raise(each, name, quantity{value: min(max(total.value*own/cpus, perProcess.value*own), mostAmount)}.up())
	}
}

// requireFeatures reads Moab's "ib:fast" for both, and "ib|opa" for either.
func requireFeatures(chunk *scheduler.Chunk, text string) {
	for _, term := range scheduler.Split(text, ":&,") {
		var either scheduler.Constraint
		for _, feature := range scheduler.Split(term, "|") {
			either.AnyOf = append(either.AnyOf, scheduler.Constraint{Feature: feature})
		}
		switch {
		// A constraint cannot say "not".
		case strings.Contains(term, "!"):
		case len(either.AnyOf) == 1:
			require(chunk, either.AnyOf[0].Feature)
		default:
			chunk.Constraint.AllOf = append(chunk.Constraint.AllOf, either)
		}
	}
}

// hostList reads "n1+n2" or "n1:ppn=4+n2/0-3".
func hostList(text string) (hosts []string) {
	seen := map[string]bool{}
	for _, item := range scheduler.Split(text, "+") {
		if name := item[:strings.IndexAny(item+":", ":/")]; name != "" && !seen[name] {
			seen[name], hosts = true, append(hosts, name)
		}
	}
	return hosts
}
