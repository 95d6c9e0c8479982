package planfile

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/planner"
)

// savedPlan is format 2, which adds Leases, Pending, Signals, Hooks, what has to do with caps and flexible demands,
// a node's Quarantine, a step's Cut, a reason's Avoided and the digest's FollowsFiles to format 1.
// Every string that holds several nodes is a host list.
type savedPlan struct {
	ID      string        `json:"id"`
	Site    string        `json:"site"`
	By      string        `json:"by"`
	Created time.Time     `json:"created"`
	Expires time.Time     `json:"expires"`
	Config  config.Digest `json:"config"`

	AllOff      bool      `json:"all_off,omitzero"`
	AllOn       bool      `json:"all_on,omitzero"`
	At          time.Time `json:"at,omitzero"`
	Targets     string    `json:"targets,omitzero"`
	Parallelism int       `json:"parallelism,omitzero"`
	Effort      int       `json:"effort,omitzero"`

	Applied   bool     `json:"applied,omitzero"`
	LastLease int      `json:"last_lease,omitzero"`
	Leases    []int    `json:"leases,omitzero"`
	Pending   string   `json:"pending,omitzero"`
	Serves    []string `json:"serves,omitempty"`
	// Signals has the readings that the plan went by.
	Signals      map[string]state.Signal `json:"signals,omitempty"`
	Caps         []caps.Use              `json:"caps,omitempty"`
	Shortfalls   []savedShortfall        `json:"shortfalls,omitempty"`
	MayServeMore bool                    `json:"may_serve_more,omitzero"`
	Choices      []schedule.Choice       `json:"flexible,omitempty"`

	CurrentDraw     fleet.Milliwatts `json:"current_milliwatts"`
	TargetDraw      fleet.Milliwatts `json:"target_milliwatts"`
	LowerBound      fleet.Milliwatts `json:"lower_bound_milliwatts"`
	MinSaving       fleet.Milliwatts `json:"min_saving_milliwatts,omitzero"`
	Cost            *savedCost       `json:"cost_billionths,omitempty"`
	Cooling         *savedCooling    `json:"cooling,omitempty"`
	Narrowed        bool             `json:"narrowed,omitzero"`
	Estimate        time.Duration    `json:"estimate_nanoseconds,omitzero"`
	IfAdopted       string           `json:"if_adopted,omitzero"`
	IfAdoptedSaving fleet.Milliwatts `json:"if_adopted_milliwatts,omitzero"`

	// Placement has the name of each VM's host.
	Placement map[string]string `json:"placement,omitempty"`
	Profit    *savedProfit      `json:"profit_billionths,omitempty"`

	Steps     []savedStep   `json:"steps,omitempty"`
	Hooks     []savedHooks  `json:"hooks,omitempty"`
	Abandoned string        `json:"abandoned,omitzero"`
	Unmet     []savedUnmet  `json:"unmet,omitempty"`
	Breaks    []string      `json:"breaks,omitempty"`
	Hazards   []savedHazard `json:"hazards,omitempty"`
	Nodes     []savedNodes  `json:"nodes"`
}

type savedCost struct {
	Current    fleet.Money `json:"current"`
	Target     fleet.Money `json:"target"`
	LowerBound fleet.Money `json:"lower_bound"`
}

type savedProfit struct {
	Revenue   fleet.Money `json:"revenue"`
	Power     fleet.Money `json:"power"`
	Penalties fleet.Money `json:"penalties"`
}

type savedStep struct {
	ID     int            `json:"id"`
	Action planner.Action `json:"action"`
	Node   string         `json:"node,omitzero"`
	Cut    bool           `json:"cut,omitzero"`
	VM     string         `json:"vm,omitzero"`
	From   string         `json:"from,omitzero"`
	Quota  int64          `json:"quota_thousandths,omitzero"`
	After  []int          `json:"after,omitempty"`
	Reason savedReason    `json:"reason,omitzero"`
}

// savedHooks has those of a node that has a step. They are only for showing, since an apply runs the hooks of the configuration.
type savedHooks struct {
	Node       string      `json:"node"`
	BeforeStop []savedHook `json:"before_stop,omitempty"`
	AfterStart []savedHook `json:"after_start,omitempty"`
}

type savedHook struct {
	Name    string   `json:"name,omitzero"`
	Command []string `json:"command"`
	Undo    []string `json:"undo,omitempty"`
}

func encodeHook(h fleet.Hook) savedHook { return savedHook{h.Name, h.Command, h.Undo} }

func (h savedHook) decode() fleet.Hook {
	return fleet.Hook{Name: h.Name, Command: h.Command, Undo: h.Undo}
}

type savedReason struct {
	Cause   planner.Cause `json:"cause,omitzero"`
	Node    string        `json:"node,omitzero"`
	Demand  string        `json:"demand,omitzero"`
	Detail  string        `json:"detail,omitzero"`
	Avoided string        `json:"avoided,omitzero"`
}

type savedUnmet struct {
	Demand   string `json:"demand"`
	Reason   string `json:"reason"`
	IsCapped bool   `json:"capped,omitzero"`
}

type savedShortfall struct {
	Demand string `json:"demand"`
	Keeps  int64  `json:"keeps"`
}

type savedHazard struct {
	Name   propose.HazardName `json:"name"`
	Detail string             `json:"detail"`
	Stops  string             `json:"stops,omitzero"`
}

// savedNodes is some nodes that are alike.
type savedNodes struct {
	Names string `json:"names"`
	savedNode
}

type savedNode struct {
	Watts       fleet.Milliwatts `json:"milliwatts,omitzero"`
	CostPerHour fleet.Money      `json:"cost_per_hour,omitzero"`
	Power       fleet.Power      `json:"power"`
	WasRunning  bool             `json:"was_running,omitzero"`
	Assumed     bool             `json:"assumed,omitzero"`
	Degraded    bool             `json:"degraded,omitzero"`
	Busy        bool             `json:"busy,omitzero"`
	Drift       bool             `json:"drift,omitzero"`
	Note        string           `json:"note,omitzero"`
	Quarantine  string           `json:"quarantine,omitzero"`
	InTarget    bool             `json:"in_target,omitzero"`
	Why         savedReason      `json:"why,omitzero"`
}

type savedCooling struct {
	Load       float64          `json:"load"`
	Current    savedHeat        `json:"current"`
	Target     savedHeat        `json:"target"`
	Minimised  bool             `json:"minimised,omitzero"`
	LowerBound fleet.Milliwatts `json:"lower_bound_milliwatts,omitzero"`
}

// savedHeat leaves out the inlets, which a plan does not show.
type savedHeat struct {
	IT          float64 `json:"it_watts"`
	Cooling     float64 `json:"cooling_watts"`
	Total       float64 `json:"total_watts"`
	Supply      float64 `json:"supply_celsius,omitzero"`
	HasSupply   bool    `json:"has_supply,omitzero"`
	COP         float64 `json:"cop"`
	PUE         float64 `json:"pue"`
	OverRedLine bool    `json:"over_red_line,omitzero"`
}

func encodeCooling(c *planner.Cooling) *savedCooling {
	if c == nil {
		return nil
	}
	return &savedCooling{c.Load, encodeHeat(c.Current), encodeHeat(c.Target), c.Minimised, c.LowerBound}
}

func encodeHeat(h planner.Heat) savedHeat {
	return savedHeat{h.ITWatts, h.CoolingWatts, h.TotalWatts, h.SupplyCelsius, h.HasSupply, h.COP, h.PUE, h.OverRedLine}
}

func (c *savedCooling) decode() *planner.Cooling {
	if c == nil {
		return nil
	}
	return &planner.Cooling{Load: c.Load, Current: c.Current.decode(), Target: c.Target.decode(), Minimised: c.Minimised, LowerBound: c.LowerBound}
}

func (h savedHeat) decode() planner.Heat {
	return planner.Heat{
		ITWatts: h.IT, CoolingWatts: h.Cooling, TotalWatts: h.Total, SupplyCelsius: h.Supply, HasSupply: h.HasSupply,
		COP: h.COP, PUE: h.PUE, OverRedLine: h.OverRedLine,
	}
}
