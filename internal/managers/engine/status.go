package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/internal/util/phrase"
)

// The JSON of the types in this file is that of the API, and so a public format.

// These are wrapped in the errors of a request that names a manager or an object.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid")
)

// Refusal returns an error that matches a kind, ErrNotFound or ErrInvalid, and does not name the kind in its message.
func Refusal(kind error, format string, args ...any) error {
	return fault.Mark(fmt.Errorf(format, args...), kind)
}

// Object is a managed object that arrives at run time.
type Object struct {
	Name  string `json:"name"`
	Class string `json:"class"`
	// Parent and Nodes, a host list, may be empty.
	Parent     string             `json:"parent,omitempty"`
	Nodes      string             `json:"nodes,omitempty"`
	Properties map[string]float64 `json:"properties,omitempty"`
}

// Status is how a manager is doing. It has the name of its object.
type Status struct {
	Object
	Manager string             `json:"manager_class"`
	Profile string             `json:"profile"`
	State   state.ManagerState `json:"state"`
	Blocked bool               `json:"blocked"`
	// Member runs the manager. It is empty for a daemon on its own, and while no member does.
	Member string `json:"member,omitempty"`
	// Cycles counts its periods since the daemon started or reloaded, or since it came to its member.
	Cycles int `json:"cycles"`
	// Wants is how many of its nodes it asks for.
	Wants int `json:"wants"`
	// Avoids is a host list.
	Avoids   string             `json:"avoids,omitempty"`
	Children []string           `json:"children"`
	Peers    []string           `json:"peers"`
	Sensors  map[string]Reading `json:"sensors"`
	// Decisions holds the last few, oldest first.
	Decisions []Decision `json:"decisions"`
}

// Reading has a Value or a Fault.
type Reading struct {
	Value *float64 `json:"value,omitempty"`
	Fault string   `json:"fault,omitempty"`
}

// Decision is what a manager did about an event.
type Decision struct {
	Time    time.Time `json:"time"`
	Manager string    `json:"manager"`
	Event   string    `json:"event"`
	Policy  string    `json:"policy,omitempty"`
	// Text says what was done, or why the policy could not run.
	Text string `json:"text"`
	// Fault marks a policy that could not run, or an action that failed.
	Fault bool `json:"fault,omitempty"`
	// Readings has the values that the policy read.
	Readings map[string]Reading `json:"readings,omitempty"`
	// IsRepeat says that the policy did the same when it last ran.
	IsRepeat bool `json:"-"`
}

// DescribeReadings lists the readings, as in "inlet = 45".
func (d Decision) DescribeReadings() string {
	var readings []string
	for _, name := range slices.Sorted(maps.Keys(d.Readings)) {
		if value := d.Readings[name].Value; value != nil {
			readings = append(readings, fmt.Sprintf("%s = %.6g", name, *value))
		} else {
			readings = append(readings, name+" failed")
		}
	}
	return strings.Join(readings, ", ")
}

// Describe gives the decision with its readings, as a line of the history.
func (d Decision) Describe() string {
	return "manager " + d.Manager + phrase.If(d.Policy != "", ", policy "+d.Policy) + ": " + d.Text + phrase.If(len(d.Readings) > 0, " ("+d.DescribeReadings()+")")
}
