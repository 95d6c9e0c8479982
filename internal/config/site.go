package config

import (
	"reflect"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/control/pacing"
	"github.com/napctl/napctl/internal/devicelist"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/placement"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/steering"
)

// Site is a configuration with no errors. Its nodes and its lists of blocks
// are sorted by fleet.CompareNames, so the order of files and blocks
// never shows.
type Site struct {
	Fleet    *fleet.Fleet
	Demands  []fleet.Demand
	Limits   []pacing.Limit
	Settings Settings
	Cluster  Cluster
	// Etcd is nil for a site whose state is in Settings.StateDir.
	Etcd *Etcd
	// Thermal is nil without a thermal block.
	Thermal *fleet.Thermal
	// Placement is nil for a site with no host of VMs.
	Placement *placement.Settings
	VMs       []fleet.VM
	Freezes   []Freeze
	// Moves holds, for each name that a node once had, the node that it is now.
	Moves     map[string]fleet.NodeID
	Notifiers []Notifier
	Queues    []Queue
	// Discoveries have no nodes in Fleet until WithDiscovered.
	Discoveries []Discovery
	// Management, Simulation and Steering are nil where the configuration has no such blocks.
	Management *policy.Model
	Simulation *scenario.Scenario
	Steering   *steering.Settings
	Warnings   Diagnostics
	// WithoutSecrets says that every secret is left out, so that the site's
	// devices, checks and notifiers must not be used.
	WithoutSecrets bool

	Secrets Secrets
	// Listings is what WithDiscovered was given.
	Listings map[string]devicelist.Listing

	// input has all that was read, so that a later load means the same. declared is the site that WithDiscovered began with.
	input    *decode.Input
	trace    *inputs.Trace
	declared *Site
	// loaded is the site that WithFleet began with.
	loaded *Site
}

// Secrets is what must be kept from other programs and out of all output.
type Secrets struct {
	// Variables names the environment variables that flow into a secret.
	Variables []string
	// Texts has the secrets, and the inputs that they were made from.
	Texts []fleet.Secret
	// Lost says why each secret of an accepted configuration that could not be read was not.
	Lost []string
}

func (s Settings) isFollowing() bool { return s.ChangesNeedApply != nil && !*s.ChangesNeedApply }

// Settings is the settings block. Load fills in the defaults. Paths are as
// written: a relative one starts at the configuration's directory.
//
// With every node on, the fleet's hourly cost at PricePerKWh is under a billion
// units, and so is the worth of MinSaving. Both therefore fit in a fleet.Money,
// although the product of milliwatts and a price may not.
type Settings struct {
	// MinimiseCost asks for the least cost in place of the least power.
	MinimiseCost bool
	// MinimiseTotal asks for the least power with cooling included. The site then has a Thermal.
	MinimiseTotal bool
	PricePerKWh   fleet.Money
	// MinSaving is the least that a swap must save. A swap starts nodes in order
	// to stop others.
	MinSaving fleet.Milliwatts

	// MaxStops, if set, is how many nodes one plan may stop without a second look.
	MaxStops *int
	// ChangesNeedApply keeps unattended runs to the configuration that an apply has accepted. It is nil where it is not set, which means true.
	ChangesNeedApply *bool
	// ManualGrace is how long unattended runs leave on a node that somebody has switched on by hand.
	ManualGrace time.Duration
	// StartMargin is added to how early a scheduled start begins.
	StartMargin time.Duration

	// DefaultLease is a lease's term unless one is asked for, and MaxLease the
	// longest, or zero for no limit. LeaseWarning is the notice given of its end.
	DefaultLease, MaxLease, LeaseWarning time.Duration
	// AdminGroup is the name or the number of the Unix group that may release any lease, and apply to a state that users share.
	AdminGroup string

	StateDir         string
	HistoryRetention time.Duration

	// CO2PerKWh is in grams.
	CO2PerKWh float64
	// PriceSeries and CO2Series are the paths of tables for reports. Load does not read them.
	PriceSeries, CO2Series string
	// Currency labels money in reports.
	Currency string
}

// Cluster is the cluster block. Load fills in the defaults.
type Cluster struct {
	// GroupSize is for the nodes that name neither a group nor a rack.
	GroupSize int
	// RoundRobin gives groups to the members in turn, and not each to the one with the fewest nodes.
	RoundRobin bool
	// FenceAfter is how long a step that was claimed, and not seen to be sent, is reckoned with.
	FenceAfter time.Duration
}

// Etcd is the state "etcd" block. Load fills in the defaults. It is no part of
// the Digest, since it may differ between the machines of one site.
type Etcd struct {
	// Endpoints are URLs, all of http or all of https.
	Endpoints []string
	// Prefix does not end in a slash.
	Prefix, Username string
	// Password is there even in a site WithoutSecrets, unless it could not be read.
	Password fleet.Secret
	// A relative path starts at the configuration's directory.
	CAFile, CertFile, KeyFile string
	// TTL is a whole number of seconds: how long the run lock outlives its holder, and how long a call waits for etcd.
	TTL time.Duration
}

// isSamePlace compares all but the passwords. Either may be nil.
func (e *Etcd) isSamePlace(other *Etcd) bool {
	if e == nil || other == nil {
		return e == other
	}
	a, b := *e, *other
	a.Password, b.Password = fleet.Secret{}, fleet.Secret{}
	return reflect.DeepEqual(a, b)
}

// Freeze is a time in which nothing is switched unattended.
type Freeze struct {
	// Name and Reason may be empty.
	Name, Reason string
	// During has at least one window.
	During fleet.Schedule
}

// Notifier is somewhere to report events.
type Notifier struct {
	// Name is unique in a Site. Kind is "exec" or "webhook".
	Name, Kind string
	// On holds one or more of "failure", "unmet", "hazard" and "lease_ending".
	On []string
	// Timeout bounds one delivery.
	Timeout time.Duration

	// Command and Env are for "exec".
	Command []string
	Env     map[string]fleet.Secret

	// URL, Headers and CAFile are for "webhook".
	URL     fleet.Secret
	Headers map[string]fleet.Secret
	CAFile  string
}

// Queue is a batch scheduler, and the nodes that it runs jobs on.
type Queue struct {
	// Name is unique in a Site. Kind is "slurm" or "pbs".
	Name, Kind string
	// Nodes are in no other Queue.
	Nodes []fleet.NodeID
	// PowerSave says that Slurm calls napctl, which therefore does not read it.
	// WholeNodes says that jobs do not share a node.
	PowerSave, WholeNodes bool
	// Path, if set, is the directory of the scheduler's programs.
	Path string
	// NodesCommand and JobsCommand, if set, take the place of those that list the nodes and the jobs.
	NodesCommand, JobsCommand []string
	Env                       map[string]fleet.Secret
	// Timeout bounds one command.
	Timeout time.Duration
}

// Discovery is a discover block.
type Discovery struct {
	// Name is unique in a Site, and is a tag of each node that is found.
	Name string
	// Device is an example of those to be found: it has their settings, but for the ID.
	Device    fleet.Device
	MatchTags map[string]string
	// Adopt lets napctl stop the nodes, whoever started them.
	Adopt bool

	// template stands for what the block says of each node, in the Digest.
	template string
}
