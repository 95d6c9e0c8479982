package state

import (
	"encoding/json"
	"time"
)

// ManagerState says whether a manager runs, or why it has ended.
type ManagerState string

// A manager is stopped by an administrator, and lost once its object has stopped answering.
const (
	ManagerRunning ManagerState = "running"
	ManagerStopped ManagerState = "stopped"
	ManagerLost    ManagerState = "lost"
)

// Manager is the state from which an autonomic manager continues after a restart. Its JSON form is part of the stored
// format. Each string of nodes is a host list.
type Manager struct {
	Class  string `json:"class"`
	Parent string `json:"parent,omitzero"`
	// Arrived says that the object was added at run time, and has no mo block.
	Arrived bool `json:"arrived,omitzero"`
	// Declared is the nodes that the object began with, and Has those that it has now.
	Declared string `json:"declared,omitzero"`
	Has      string `json:"has,omitzero"`

	// Profile is empty while the manager uses the profile of its class.
	Profile string `json:"profile,omitzero"`
	// Halted is empty for a manager that is running.
	Halted ManagerState `json:"halted,omitzero"`
	// Unless it is Blocked, the manager demands a number of nodes, Wants, from Pool.
	Blocked bool   `json:"blocked,omitzero"`
	Pool    string `json:"pool,omitzero"`
	Wants   int    `json:"wants,omitzero"`

	// Scheduler and Allocator are empty until a policy sets them.
	Scheduler string `json:"scheduler,omitzero"`
	Allocator string `json:"allocator,omitzero"`
	// Forecast is what it has learned of its demand, in the forecaster's own form.
	Forecast json.RawMessage `json:"forecast,omitempty"`

	// Properties has the properties that were set at run time.
	Properties map[string]float64   `json:"properties,omitempty"`
	Timers     map[string]time.Time `json:"timers,omitempty"`
	Levels     []NodesAtLevel       `json:"levels,omitempty"`

	// Member is the member of the cluster that runs the manager. Term rises whenever a member takes the manager over.
	// Only that member may then store it or run its commands.
	Member string `json:"member,omitzero"`
	Term   int    `json:"term,omitzero"`
}

// NodesAtLevel is some nodes whose CPUs are at a frequency level above the lowest.
type NodesAtLevel struct {
	Level int    `json:"level"`
	Nodes string `json:"nodes"`
}
