package workload

import (
	"cmp"
	"errors"
	"math"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// readSize reads what a job takes. A column of its own goes before AllocTRES, and what was allocated goes before what was requested.
func (f sacct) readSize(r *record, job *Job) {
	f.readTRES(r, job)
	if f.nodes.present() {
		job.Nodes = sacctCount(r, f.nodes, r.text(f.nodes))
	}
	if f.hosts.present() {
		job.Nodes = cmp.Or(job.Nodes, f.countHosts(r))
	}
	if r.text(f.cpus) != "" || f.cpus.present() && job.Nodes == 0 {
		job.CPUs = sacctCount(r, f.cpus, r.text(f.cpus))
	}
	if job.CPUs == 0 && r.text(f.requestedCPUs) != "" {
		job.CPUs = sacctCount(r, f.requestedCPUs, r.text(f.requestedCPUs))
	}
	if job.MemoryGB == 0 {
		job.MemoryGB = f.requestedGigabytes(r, job)
	}
}

// readTRES reads a list such as cpu=8,gres/gpu:a100=2,gres/gpu=2,mem=62.50G,node=1.
func (f sacct) readTRES(r *record, job *Job) {
	if r.text(f.tres) == "" {
		return
	}
	typedGPUs := 0
	for item := range strings.SplitSeq(r.text(f.tres), ",") {
		switch name, amount, hasAmount := strings.Cut(item, "="); {
		case strings.HasSuffix(item, "+"):
			r.fail(f.tres, cutShort)
		case !hasAmount:
			r.fail(f.tres, "must be a list such as cpu=8,mem=16G,node=1")
		case name == "node":
			job.Nodes = sacctCount(r, f.tres, amount)
		case name == "cpu":
			job.CPUs = sacctCount(r, f.tres, amount)
		case name == "mem":
			job.MemoryGB = sacctGigabytes(r, f.tres, amount)
		case name == "gres/gpu":
			job.GPUs = sacctCount(r, f.tres, amount)
		case strings.HasPrefix(name, "gres/gpu:"):
			typedGPUs += sacctCount(r, f.tres, amount)
		}
	}
	// A site may account for GPUs in all, by their types, or both ways.
	job.GPUs = cmp.Or(job.GPUs, r.size(f.tres, float64(typedGPUs)))
}

// cutShort is about a cell that ends in the + with which sacct marks a value that is wider than its column.
const cutShort = "is cut short: export the log again with sacct -P"

func (f sacct) countHosts(r *record) int {
	list := r.text(f.hosts)
	hosts, err := fleet.ExpandHosts(list)
	if strings.HasSuffix(list, "+") {
		r.fail(f.hosts, cutShort)
	} else if err != nil {
		r.fail(f.hosts, "must be a host list such as n[01-04]: %w", cmp.Or(errors.Unwrap(err), err))
	}
	return len(hosts)
}

// requestedGigabytes reads ReqMem, which is the job's total. Older versions of Slurm end it in c for each CPU, or in n for each
// node. A ? stands for an unknown unit.
func (f sacct) requestedGigabytes(r *record, job *Job) float64 {
	text, times := r.text(f.requestedMemory), 1
	if text == "" || strings.Contains(text, "?") {
		return 0
	}
	if amount, isPerCPU := strings.CutSuffix(text, "c"); isPerCPU {
		text, times = amount, job.CPUs
	} else if amount, isPerNode := strings.CutSuffix(text, "n"); isPerNode {
		text, times = amount, max(job.Nodes, 1)
	}
	return r.gigabytes(f.requestedMemory, float64(times)*sacctGigabytes(r, f.requestedMemory, text))
}

// scaled reads a number that may end in one of Slurm's units, which are powers of 1024.
func scaled(r *record, c column, text string) (value float64, hasUnit bool) {
	for i, unit := range []string{"K", "M", "G", "T", "P"} {
		if digits, found := strings.CutSuffix(strings.ToUpper(text), unit); found {
			return math.Ldexp(r.parse(c, digits), 10*(i+1)), true
		}
	}
	return r.parse(c, text), false
}

// sacctCount reads a count, which Slurm may shorten unless it is given --noconvert.
func sacctCount(r *record, c column, text string) int {
	value, hasUnit := scaled(r, c, text)
	if hasUnit {
		value = math.Round(value)
	}
	return r.size(c, value)
}

// sacctGigabytes reads an amount of memory, which is in megabytes if it has no unit.
func sacctGigabytes(r *record, c column, text string) float64 {
	value, hasUnit := scaled(r, c, text)
	if hasUnit {
		return r.gigabytes(c, value/(1<<30))
	}
	return r.gigabytes(c, value/(1<<10))
}
