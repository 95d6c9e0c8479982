package workload

import "time"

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
	maxSize        = 100_000_000 // nodes or CPUs of one job
	maxRequestRows = 10_000_000
	maxRequests    = 1e15 // in one row
)
