package state

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/util/rolling"
)

// sample is a state of the current format with every field set.
// It is what that format's directory in testdata holds, so it changes only with a new format.
func sample() *wholeState {
	at := func(minutes int) time.Time { return epoch.Add(time.Duration(minutes) * time.Minute) }
	return &wholeState{
		Snapshot: Snapshot{
			Ledger: &Ledger{
				Site: "samplesite", Applied: true, Accepted: "c0ffee", Observed: at(1),
				Configuration: "configuration/c0ffee", Home: Home{Place: "/etc/napctl/.napctl", File: 1234}, MovedTo: "etcd under /napctl",
				LastRun: at(25), GiveWay: at(26),
				Leases: []Lease{{
					ID: 7, Owner: "user1", Nodes: []string{"gpu1", "gpu2"}, Shared: true,
					Reason: "a naïve <test>", From: "gpu[1-4]", Keeper: "slurm", Job: "42", Unlisted: at(27), Since: at(2), Until: at(3),
					Kind: "gpu", Route: &Route{Hops: []Hop{{Level: "group", Name: "gpu/a", Index: 0.75}}, Changes: []string{"group gpu/a merged with gpu/b"}, Refusals: 2},
				}},
				LastLease: 9,
				Holds:     []Hold{{Nodes: []string{"nas"}, Absent: true, By: "user2", Reason: "new disks", Since: at(4), Until: at(29)}},
				Maintenance: []Maintenance{{
					Kind: MaintenanceRestart, Nodes: "gpu[1-4]", Rolling: 2, By: "user7", Reason: "new kernel", Since: at(30), Run: "run2",
					Draining: []string{"gpu3"}, Until: at(31), Chosen: at(32), Down: []string{"gpu2"}, Batch: at(33),
				}},
				Trials: map[string]Trials{"slurm": {
					Idle: []IdleNodes{{Nodes: "gpu[1-2]", Since: at(34)}},
					Jobs: []JobTrial{{Jobs: "job[7-8]", Failed: "gpu3", Tried: "gpu[3-4]", Rounds: 1, RestsUntil: at(35)}},
				}},
				OutsideNodes: map[string]string{"slurm": "login[1-2]"},
				Overlays:     []Overlay{{Node: "gpu1", Kind: "run", AnyOf: []string{"nas"}, By: "user5", Since: at(19), Reason: "scratch space"}},
				Pause:        &Pause{By: "user3", Reason: "audit", Since: at(5), Until: at(6)},
				Emergency:    &Emergency{Run: "run1", By: "ups", Until: at(7)},
				Queues:       map[string][]QueueDemand{"slurm": {{Name: "waiting jobs", Nodes: "gpu[1-4]", Count: 2, From: at(36), Until: at(37), Obstacle: "no such nodes"}}},
				Discovered: map[string]devicelist.Listing{"dev": {
					Found: []fleet.FoundDevice{{ID: "i-1", Type: "t3.nano", Tags: map[string]string{"Name": "web"}}}, Failure: "throttled",
				}},
				Turn: 3,
				Managers: map[string]Manager{"app": {
					Class: "web", Parent: "room", Arrived: true, Declared: "gpu1", Has: "gpu[1-2]", Profile: "sla", Halted: "lost", Blocked: true,
					Pool: "gpu2", Wants: 1, Properties: map[string]float64{"spares": 2}, Timers: map[string]time.Time{"unblock": at(19)},
					Levels: []NodesAtLevel{{Level: 2, Nodes: "gpu2"}}, Scheduler: "easy", Allocator: "coolest", Forecast: []byte(`"opaque"`),
					Member: "room1", Term: 2,
					OnlyWatches: true, Keeps: "gpu1", Avoids: "gpu2", Cap: &StandingCap{45, at(45), at(46)},
					Problem: `sensor "inlet" fails`, Alerts: map[string]string{"hot": "it is hot"},
					Owed: []string{"block"}, Overrides: map[string]Override{"spares": {Configured: 1, Actuator: "set_spares"}},
				}},
				Signals: map[string]Signal{"queued": {Value: 2.5, At: at(43), Fault: "no answer"}},
				Caps:    []Cap{{ID: 2, Watts: 47, Nodes: "gpu[1-2]", By: "user1", Reason: "the grid", From: at(47), Until: at(48)}}, LastCap: 2,
				Overdraws: map[string]Overdraw{"rack": {Measured: 49, At: at(49), Doubt: "it reads too much", Lowers: 50, LoweredAt: at(48), Until: at(50)}},
				Stretches: map[string][]Stretch{"backup": {{Window: at(51), From: at(52), Until: at(53), Mean: new(0.25), Begun: true}}},
				Conditions: map[string]Condition{"runners": {
					Cap:   &StandingCap{54, at(54), at(55)},
					Since: at(44), Until: at(45), Averages: map[string]rolling.Mean{"c0ffee": {{From: at(44), Sum: 5, Count: 2}}},
				}},
				VMs: []Submission{{
					Name: "web1", Size: map[string]int64{"cores": 1500}, Hosts: "gpu[1-2]", Pinned: true, Apart: []string{"web"},
					By: "user6", Since: at(20), Seen: true, Removed: true,
					StartsOn: "gpu1", Route: &Route{Hops: []Hop{{Level: "router", Name: "gpu", Index: 0.5}}, Changes: []string{"switch gpu/s1 merged with gpu/s2"}, Refusals: 1},
				}},
				Steering: &Steering{
					GroupSize: 64, SwitchSize: 8, Weights: []SteeringWeights{{FreeCapacity: 0.4, EnergyEfficiency: 0.3, ThermalHeadroom: 0.2, ManagementCost: 0.1}},
					Groups: []SteeredGroup{{Name: "gpu/a", Switch: "gpu/s1", Kind: "gpu", Site: "east", Nodes: map[string]string{"a": "gpu[1-2]"}}},
				},
				Consolidated: at(21),
				Config:       "c0ffee", Epoch: 9,
				Claims:     []Claim{{Sender: "ABCDEF", By: "room1", Epoch: 8, Action: "migrate", VM: "web1", Nodes: []string{"gpu1", "gpu2"}, Since: at(24)}},
				UsedPlans:  map[string]time.Time{"plan1": at(8)},
				Unrecorded: map[string]string{`meter "rack1"`: "no answer"},
				Told:       map[string][]string{"chat": {"failure gpu1"}},
			},
			Nodes: map[string]Record{"gpu1": {
				Adopted: true, AdoptedDevice: "ipmi gpu1-bmc:623", Declared: true, Needs: "nas,switch",
				LastSeen: fleet.On, Since: at(9), Drift: true, Suspended: true,
				Disowned: true, Machines: "ipmi gpu1-bmc:623\t4c4c4544", Replaced: "ipmi gpu1-bmc:623", Discovery: "dev",
				Unpowered: true, RanWhileHeld: true, Unchecked: "no ssh", LastSlurmd: at(28),
				Booted: at(38), Revived: true, DrainedNote: `"new disk"`, Quarantine: "boot failed twice", FailedBoots: 2,
				Hooks: Hooks{
					ToUndo: 3, WasOff: true, ToRun: 1,
					FailedStop:   Backoff{Count: 5, Until: at(39), Cause: "no quorum", Settings: Fingerprint{"aa0005", "bb0005"}},
					FailedResume: Backoff{Count: 6, Until: at(40), Cause: "no mount", Settings: Fingerprint{"aa0006", "bb0006"}},
				},
				Unreadable: "no reply", Unready: "port closed", Busy: "a job runs",
				Mark:          Mark{Power: fleet.Off, By: "user4", Since: at(10)},
				UnneededSince: at(11), UnreadySince: at(12), Starting: true, Stopping: true,
				FailedStart:   Backoff{Count: 1, Until: at(13), Cause: "no boot", Settings: Fingerprint{"aa0001", "bb0001"}},
				FailedStop:    Backoff{Count: 2, Until: at(14), Cause: "hung", Settings: Fingerprint{"aa0002", "bb0002"}},
				RefusedLogin:  Backoff{Count: 3, Until: at(15), Cause: "bad password", Settings: Fingerprint{"aa0003", "bb0003"}},
				RefusedBlocks: 2,
				Updated:       at(16),
				Guests: &Guests{Known: true, Failure: "no socket", List: []Guest{{
					Name: "web1", State: GuestRunning, Cores: 2000, MemoryGB: 4000, Quota: 1200,
					Use: map[string]int64{"cores": 700}, Counted: at(22), CPUTime: time.Hour, NetworkBytes: 1 << 40,
					Failed: Backoff{Count: 4, Until: at(23), Cause: "no route", Settings: Fingerprint{"aa0004", "bb0004"}}, FailedTo: "gpu2",
				}}},
			}},
		},
		Notes: map[string]string{"sim/gpu1": "on"},
		Journal: []Entry{
			{Time: at(17), User: "root", Command: "apply", Node: "gpu1", Action: "on", Event: Done, Detail: "lease 7", Power: fleet.On, Ordered: true},
			{Time: at(18), User: "cron", Command: "reconcile", Node: "gpu2", Action: "off", Event: Failed, Detail: "too slow", Power: fleet.Off},
		},
		Chunks: []Chunk{{Tier: Recent, Time: at(42), Data: []byte{0xff}}, {Tier: Daily, Time: at(41), Data: []byte("a day\x00")}, {Tier: CapPeaks, Time: at(40), Data: []byte("[]")}},
	}
}

// sampleOf is the sample less the fields that were added after a format.
func sampleOf(format int) *wholeState {
	e := sample()
	if format < 4 {
		e.Chunks, e.Ledger.Caps, e.Ledger.LastCap, e.Ledger.Overdraws, e.Ledger.Stretches = e.Chunks[:2], nil, 0, nil, nil
		m, c := e.Ledger.Managers["app"], e.Ledger.Conditions["runners"]
		m.Cap, c.Cap = nil, nil
		e.Ledger.Managers["app"], e.Ledger.Conditions["runners"] = m, c
	}
	if format < 3 {
		e.Chunks, e.Journal[0].Ordered, e.Ledger.Unrecorded = nil, false, nil
		m := e.Ledger.Managers["app"]
		m.OnlyWatches, m.Keeps, m.Avoids, m.Problem, m.Alerts, m.Owed, m.Overrides = false, "", "", "", nil, nil, nil
		e.Ledger.Managers["app"], e.Ledger.Signals, e.Ledger.Conditions = m, nil, nil
	}
	if format < 2 {
		l, r := e.Ledger, e.Nodes["gpu1"]
		l.Configuration, l.Home, l.MovedTo, l.LastRun, l.GiveWay = "", Home{}, "", time.Time{}, time.Time{}
		l.Leases[0].Unlisted = time.Time{}
		r.Disowned, r.Machines, r.Replaced, r.Discovery = false, "", "", ""
		r.Unpowered, r.RanWhileHeld, r.Unchecked, r.LastSlurmd = false, false, "", time.Time{}
		l.Holds[0].Until, l.Maintenance, l.Trials, l.OutsideNodes = time.Time{}, nil, nil, nil
		l.Queues["slurm"][0] = QueueDemand{Name: "waiting jobs", Nodes: "gpu[1-4]", Count: 2}
		r.Booted, r.Revived, r.DrainedNote, r.Quarantine, r.FailedBoots, r.Hooks = time.Time{}, false, "", "", 0, Hooks{}
		e.Nodes["gpu1"] = r
	}
	return e
}
