// Package workload reads and generates what a simulation replays: batch jobs, requests to applications, and the CPU use of VMs.
package workload

import "time"

// Job is a batch job. It has Nodes, CPUs or both, and a Runtime above zero.
type Job struct {
	// Arrival is from time 0.
	Arrival, Runtime time.Duration
	// Estimate is the time limit that was asked for, or zero.
	Estimate time.Duration
	// CPUs, GPUs and MemoryGB are totals over all of the job's nodes. Zero means that the trace does not say.
	Nodes, CPUs, GPUs int
	MemoryGB          float64
	// Load is that of the cores that the job has, above 0 and up to 1.
	Load float64
	// LongestWait means something only with HasDeadline.
	LongestWait time.Duration
	HasDeadline bool
	// Recorded is set for every job of a trace, or for none.
	Recorded *Allocation
}

// Allocation is where and when a job really ran.
type Allocation struct {
	// Hosts is a valid host list.
	Hosts string
	// Wait is from the job's arrival to its start. Length is from its start to its end, including any time that it was suspended.
	Wait, Length time.Duration
	// Group is the number of the heterogeneous job that this is a component of, or empty.
	Group string
}

// Jobs is a trace, in order of arrival and then as in its file.
type Jobs struct {
	Jobs []Job
	// Start is time 0, if the trace has dates.
	Start time.Time
	// Skipped counts the jobs that were left out, by a clause such as "no run time".
	Skipped map[string]int
}

// Requests is an application's load.
type Requests struct {
	// PerSecond has the requests that arrive in each second from time 0.
	PerSecond []float64
	// Warnings are sentences that name a line.
	Warnings []string
}

// Utilisation is the CPU use of some VMs, which all have the same number of samples.
type Utilisation struct {
	VMs []VMUse
	// Warnings are sentences.
	Warnings []string
}

// VMUse has a Name only if it is from a file.
type VMUse struct {
	Name    string
	Samples []uint16
}

// FullUse is the sample of a VM that uses all of its cores.
const FullUse = 10_000

// JobFormats are those that ReadJobs takes.
var JobFormats = []string{"swf", "sacct", "thesis", "csv"}

// JobRecipe says what jobs to generate.
type JobRecipe struct {
	Seed  uint64
	Count int
	// MeanGap is the mean time between arrivals, and MeanRuntime that of a job.
	MeanGap, MeanRuntime time.Duration
	// MaxNodes bounds a job's size. Small jobs, and powers of two, are the most common.
	MaxNodes int
	// MeanNodes, if set, spreads the sizes evenly from 1 to one less than its double instead.
	MeanNodes int
	// Load is each job's, or zero for 1.
	Load float64
	// Rhythm, from 0 to 1, is how much arrivals keep to weekdays' working hours. Time 0 is midnight before a Monday.
	Rhythm float64
	// Burstiness, from 0 to below 1, is the share of jobs that follow a like job closely.
	Burstiness float64
	// LongestWait, if above zero, gives each job a deadline.
	LongestWait time.Duration
}

// RequestRecipe says what requests to generate.
type RequestRecipe struct {
	Seed   uint64
	Length time.Duration
	// MeanRate is in requests a second. It rises and falls by the share Swing in each Cycle, from its lowest at time 0.
	MeanRate, Swing float64
	Cycle           time.Duration
}

// UtilisationRecipe says what CPU use to generate.
type UtilisationRecipe struct {
	Seed             uint64
	VMs              int
	Length, Interval time.Duration
	// Mean is the share of its cores that a VM uses between bursts. It rises and falls by the share Swing each day, from its lowest at time 0.
	Mean, Swing float64
	// Burstiness, from 0 to below 1, is the share of its time that a VM spends in bursts.
	Burstiness float64
}

// Samples returns the number of samples of one VM.
func (r UtilisationRecipe) Samples() int { return int((r.Length + r.Interval - 1) / r.Interval) }

const day = 24 * time.Hour

// The limits of files and of recipes.
const (
	MaxJobs = 2_000_000
	// MaxLength bounds a job's arrival, and each of its durations.
	MaxLength = 3650 * day
	// MaxRequestLength is shorter, since requests take memory for every second.
	MaxRequestLength = 100 * day
	// MaxSamples bounds a Utilisation, over all of its VMs.
	MaxSamples = 50_000_000
)

const (
	maxBytes       = 256 << 20
	maxSize        = 100_000_000 // nodes, CPUs, GPUs or gigabytes of one job
	maxRequestRows = 10_000_000
	maxRequests    = 1e15 // in one row
)
