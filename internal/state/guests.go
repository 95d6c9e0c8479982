package state

import "time"

// Guests is what is remembered of a host's VMs. Replace the Guests of a Record, and never modify it, since it may be
// shared. Its JSON form is part of the stored format, as is that of the other types in this file.
type Guests struct {
	// List is the last listing that succeeded, updated by the steps since. It is in order of name.
	List []Guest `json:"list,omitempty"`
	// Known is false until a listing has succeeded, or the host has been off for certain.
	Known bool `json:"known,omitzero"`
	// Failure says why a later listing failed.
	Failure string `json:"failure,omitzero"`
}

// Guest is one VM on one host. Amounts are in thousandths of the units that a configuration has them in.
type Guest struct {
	Name  string     `json:"name"`
	State GuestState `json:"state,omitzero"`

	Cores    int64 `json:"cores,omitzero"`
	MemoryGB int64 `json:"memory_gb,omitzero"`
	Quota    int64 `json:"quota,omitzero"`

	// Use is estimated for the resources that are monitored, from the counters as they were at Counted.
	Use          map[string]int64 `json:"use,omitempty"`
	Counted      time.Time        `json:"counted,omitzero"`
	CPUTime      time.Duration    `json:"cpu_nanoseconds,omitzero"`
	NetworkBytes int64            `json:"network_bytes,omitzero"`

	// Failed counts the VM's failed steps. FailedTo is the destination host of the last failed step, if it had one.
	Failed   Backoff `json:"failed,omitzero"`
	FailedTo string  `json:"failed_to,omitzero"`
}

// GuestState is empty for a VM that the host does not know, and that is listed only for a failure.
type GuestState string

// The states.
const (
	GuestRunning GuestState = "running"
	// GuestActive VMs may hold memory, and are not known to be running: paused, say, or arriving.
	GuestActive GuestState = "active"
	GuestOff    GuestState = "off"
)

// TakesRoom reports whether the VM may be lost if its host is stopped.
func (s GuestState) TakesRoom() bool { return s != "" && s != GuestOff }

// Submission is a VM that was asked for at run time, and not in the configuration.
type Submission struct {
	Name string           `json:"name"`
	Size map[string]int64 `json:"size"`
	// Hosts is a host list, or empty for any host.
	Hosts  string    `json:"hosts,omitzero"`
	Pinned bool      `json:"pinned,omitzero"`
	Apart  []string  `json:"apart,omitempty"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
	// Route is set if steering routed the VM to a group. StartsOn is the host list of that group's hosts.
	Route    *Route `json:"route,omitempty"`
	StartsOn string `json:"starts_on,omitzero"`
	// Seen says that it has been found on a host.
	Seen bool `json:"seen,omitzero"`
	// Removed VMs are shut down, and then forgotten.
	Removed bool `json:"removed,omitzero"`
}
