package state

import (
	"encoding/json"
	"time"
)

// ManagerState says whether a manager runs.
type ManagerState string

// A manager is stopped by an administrator, and lost for as long as none of its sensors answers.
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
	// Halted is ManagerStopped or empty. Format 1 also has ManagerLost here, and such a manager runs again.
	Halted ManagerState `json:"halted,omitzero"`
	// Unless it is Blocked, the manager demands a number of nodes, Wants, from Pool.
	Blocked bool   `json:"blocked,omitzero"`
	Pool    string `json:"pool,omitzero"`
	Wants   int    `json:"wants,omitzero"`
	// OnlyWatches says that the manager demands no nodes, whichever are running. Keeps has the nodes that it demands
	// by name while they are on, since they may be at work.
	OnlyWatches bool   `json:"only_watches,omitzero"`
	Keeps       string `json:"keeps,omitzero"`
	// Avoids has the nodes that it keeps work off. A manager that is Blocked avoids all that it Has as well.
	Avoids string `json:"avoids,omitzero"`
	// Cap, if set, is on the nodes that it Has, or on the whole site if its object has never had any.
	Cap *StandingCap `json:"cap,omitempty"`

	// Problem says which of its sensors, actuators or policies fail. Alerts has the texts of notify, by their policy.
	Problem string            `json:"problem,omitzero"`
	Alerts  map[string]string `json:"alerts,omitempty"`
	// Owed has the actuators that must be run to bring a device into line with this state.
	Owed []string `json:"owed,omitempty"`

	// Scheduler and Allocator are empty until a policy sets them.
	Scheduler string `json:"scheduler,omitzero"`
	Allocator string `json:"allocator,omitzero"`
	// Forecast is what it has learned of its demand, in the forecaster's own form.
	Forecast json.RawMessage `json:"forecast,omitempty"`

	// Properties has the properties that were set at run time.
	Properties map[string]float64   `json:"properties,omitempty"`
	Overrides  map[string]Override  `json:"overrides,omitempty"`
	Timers     map[string]time.Time `json:"timers,omitempty"`
	Levels     []NodesAtLevel       `json:"levels,omitempty"`

	// Member is the member of the cluster that runs the manager. Term rises whenever a member takes the manager over.
	// Only that member may then store it or run its commands.
	Member string `json:"member,omitzero"`
	Term   int    `json:"term,omitzero"`
}

// Override is about a property that a policy has set.
type Override struct {
	// Configured is the value that the configuration gave it at that time.
	Configured float64 `json:"configured"`
	// Actuator, if set, took the policy's value to a device.
	Actuator string `json:"actuator,omitzero"`
}

// NodesAtLevel is some nodes whose CPUs are at a frequency level above the lowest.
type NodesAtLevel struct {
	Level int    `json:"level"`
	Nodes string `json:"nodes"`
}
