package control

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/observe"
	"github.com/napctl/napctl/internal/control/propose"
	"github.com/napctl/napctl/internal/control/workspace"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/planner"
)

// survey is how far a maintenance has got, by one observation. Its lists are sorted.
type survey struct {
	*observe.Observation
	// pending has the nodes that a batch has yet to switch, and booting those whose start has begun and not ended.
	pending, booting []fleet.NodeID
	// down has the booting nodes, and those that an earlier batch has stopped. They count towards --rolling.
	down []fleet.NodeID
	// failed has the nodes that a batch has taken down, and has not brought back. A command that resumes tries them again.
	failed []fleet.NodeID
}

// survey also brings the result up to date.
func (m *maintenance) survey(o *observe.Observation) (*survey, error) {
	s := &survey{Observation: o}
	m.result.LeftOut = Reasons{}
	switch m.Request.Mode {
	case propose.Restart:
		m.surveyRestart(s)
	case propose.Stop:
		for _, id := range m.Request.Named {
			if o.Nodes[id].Power == fleet.Off && o.Nodes[id].Hold != nil && m.result.Failed[id] == "" {
				m.done[id] = true
			}
		}
		s.pending = collect.Filter(m.Request.Named, func(id fleet.NodeID) bool { return !m.done[id] && m.result.Failed[id] == "" })
	default:
		if err := m.surveyAllOff(s); err != nil {
			return nil, err
		}
	}
	m.result.Remaining = reasonForAll(s.pending, "its turn has not come")
	maps.Copy(m.result.Remaining, reasonForAll(s.booting, stillBooting))
	return s, nil
}

const stillBooting = "it has been started, and is not ready yet"

func (m *maintenance) surveyAllOff(s *survey) error {
	p, err := m.plan(s, nil, true)
	if err != nil {
		return err
	}
	s.pending = collect.Filter(runningStops(p), func(id fleet.NodeID) bool { return m.result.Failed[id] == "" })
	for i, why := range p.Plan.Why {
		id := fleet.NodeID(i)
		if nodeset.Has(s.pending, id) {
			delete(m.done, id)
		} else if s.Nodes[id].Power != fleet.Off && !m.result.Fleet.Nodes[id].AlwaysOn && m.result.Failed[id] == "" && len(m.Request.Targets) == 0 {
			m.result.LeftOut[id] = why.Describe(m.result.Fleet)
		}
	}
	return nil
}

// surveyRestart goes by the nodes' records, and so counts a start that cron made, or that a killed command left under way.
func (m *maintenance) surveyRestart(s *survey) {
	stopped := nodeset.Of(m.workspace.Config.ResolveAll(m.record.Down))
	for _, id := range nodeset.Of(m.Request.Named, stopped) {
		record, node, isNamed := s.Records[id], s.Nodes[id], nodeset.Has(m.Request.Named, id)
		hasBooted := record.Booted.After(m.record.Since) && !workspace.IsAhead(record.Booted, s.At)
		isInTime := record.Starting && s.At.Sub(record.Booted) < m.result.Fleet.Nodes[id].Timeout
		isDown := nodeset.Has(stopped, id) && (node.Power == fleet.Off || record.Stopping) && (!record.Booted.After(m.record.Batch) || !startEndedWell(record))
		switch {
		case m.result.Failed[id] != "":
			if nodeset.Has(stopped, id) {
				s.failed = append(s.failed, id)
			}
		case hasBooted && isInTime && node.Power != fleet.Off && (!m.done[id] || nodeset.Has(stopped, id)):
			s.booting, s.down, m.seenBooting[id] = append(s.booting, id), append(s.down, id), true
		case isNamed && !isDown && hasBooted && startEndedWell(record) && record.Hooks.FailedResume.Count == 0:
			m.done[id] = true
		case m.seenBooting[id] && !m.done[id] && !isInTime && !startEndedWell(record):
			m.result.Failed[id] = phrase.WithReason("it did not become ready", node.Note)
		case !isDown && (!isNamed || m.done[id]):
		case node.Hold != nil && (m.Request.Rolling > 0 || !isNamed):
			m.result.LeftOut[id] = node.Hold.Describe()
		case record.Quarantine != "" && m.Request.Rolling > 0:
			m.result.LeftOut[id] = phrase.WithReason("in quarantine", record.Quarantine)
		case node.Power == fleet.Off && !isDown && s.TakenOut[id] != "" && m.Request.Rolling > 0:
			m.result.LeftOut[id] = "it is off, and " + s.TakenOut[id]
		default:
			s.pending = append(s.pending, id)
			delete(m.done, id)
			if isDown {
				s.down = append(s.down, id)
			}
		}
	}
}

// startEndedWell is false for a start that was journalled and never sent, after which the node has been off since before Booted.
func startEndedWell(r state.Record) bool {
	return !r.Starting && r.FailedStart.Count == 0 && (r.LastSeen == fleet.On || r.Since.After(r.Booted))
}

func (m *maintenance) requestFor(batch []fleet.NodeID) propose.Request {
	request := m.Request
	if request.StopsNamedNodes() {
		request.Named = nodeset.Of(batch)
	}
	return request
}

func (m *maintenance) plan(s *survey, batch []fleet.NodeID, asIfIdle bool) (*propose.Proposal, error) {
	request := m.requestFor(batch)
	request.AsIfIdle = asIfIdle
	return propose.Make(m.workspace.Config, s.Observation, request)
}

// errInUse marks an obstacle that ends by itself: the lease of a job, or of a command such as `napctl ssh`.
var errInUse = errors.New("it is in use")

// objectionTo says why a rolling restart may not take a plan's nodes down together.
func (m *maintenance) objectionTo(s *survey, p *propose.Proposal) error {
	if m.Request.Rolling == 0 {
		return nil
	}
	breaks, inUse := s.sortBreaks(p.Breaks)
	switch down := nodeset.Of(s.down, p.Request.Named, p.Dependents); {
	case len(breaks) > 0:
		return fmt.Errorf("demand %q cannot be met without it. Give the demand another node, or restart this node with --when-idle in place of --rolling", breaks[0])
	case len(down) > max(m.Request.Rolling, len(s.down)):
		return fmt.Errorf("%s would be down together. Use --rolling %d or more, or restart this node with --when-idle in place of --rolling",
			nodeset.Fold(m.result.Fleet, down), len(down))
	case len(inUse) > 0:
		return fmt.Errorf("%w for %s", errInUse, strings.Join(inUse, ", "))
	default:
		return nil
	}
}

// sortBreaks tells the demands that last from the leases that a program will end. It drops Slurm's leases, since a drained node gets no job.
func (s *survey) sortBreaks(names []string) (lasting, kept []string) {
	leases := map[string]state.Lease{}
	for _, lease := range s.Ledger.Leases {
		leases[lease.Name()] = lease
	}
	for _, name := range names {
		if lease := leases[name]; lease.Keeper == "" {
			lasting = append(lasting, name)
		} else if lease.Keeper != state.SlurmKeeper {
			kept = append(kept, phrase.WithReason(name, lease.Reason))
		}
	}
	return lasting, kept
}

// choice is what one round is to do.
type choice struct {
	// draining has the nodes whose turn it is, with their dependents. batch has those that can be switched now.
	draining, batch []fleet.NodeID
	// waiting has what will pass by itself, and obstacles what may not.
	waiting, obstacles Reasons
}

func (m *maintenance) choose(s *survey) choice {
	next := choice{waiting: reasonForAll(s.booting, stillBooting), obstacles: Reasons{}}
	if reason := m.pauseReason(s.Ledger); reason != "" {
		next.waiting = reasonForAll(s.pending, reason)
		return next
	}
	if m.Request.Mode == propose.AllOff {
		m.chooseForAllOff(s, &next)
	} else {
		m.chooseNamed(s, &next)
	}
	for _, id := range next.draining {
		if why := s.WhyNotIdle(id); why != "" {
			next.waiting[id] = why
		}
	}
	// The job of a wrapper's lease may still be queued, and could never start on a drained node.
	next.draining = collect.Filter(next.draining, func(id fleet.NodeID) bool {
		return s.Nodes[id].Power == fleet.Off || !slices.ContainsFunc(s.Nodes[id].Leases, func(lease *state.Lease) bool { return lease.Job != "" })
	})
	return next
}

func (m *maintenance) chooseForAllOff(s *survey, next *choice) {
	// Each batch tries the nodes again whose stops were called off too often.
	next.draining = nodeset.Of(s.pending, slices.Collect(maps.Keys(m.result.Failed)))
	p, err := m.plan(s, nil, false)
	if err == nil {
		err = withheldHazard(p)
	}
	if err != nil {
		next.obstacles = reasonForAll(s.pending, err.Error())
		return
	}
	next.batch = collect.Filter(runningStops(p), func(id fleet.NodeID) bool { return nodeset.Has(s.pending, id) })
}

func withheldHazard(p *propose.Proposal) error {
	if i := slices.IndexFunc(p.Hazards, func(h propose.Hazard) bool { return h.Withheld && len(h.Stops) > 0 }); i >= 0 {
		return fmt.Errorf("it needs --allow %s: %s", p.Hazards[i].Name, p.Hazards[i].Detail)
	}
	return nil
}

func (m *maintenance) chooseNamed(s *survey, next *choice) {
	// fitting returns as many of some nodes as can go together, and their dependents.
	fitting := func(ids []fleet.NodeID, asIfIdle bool) (named, dependents []fleet.NodeID) {
		refusals := 0
		bisect(ids, func(group []fleet.NodeID) (isSettled bool) {
			// Each try takes a plan, so a round makes do with what it has after a few.
			const mostRefusals = 16
			room := cmp.Or(m.Request.Rolling, len(ids)) - len(named) - len(dependents)
			if room <= 0 && m.Request.Rolling > 0 || len(named) > 0 && refusals >= mostRefusals {
				return true
			} else if len(group) > room && m.Request.Rolling > 0 {
				return false
			}
			p, err := m.plan(s, slices.Concat(named, group), asIfIdle)
			if err == nil {
				err = cmp.Or(withheldHazard(p), m.objectionTo(s, p))
			}
			switch {
			case err == nil:
				named, dependents = nodeset.Of(named, group), p.Dependents
			case len(group) > 1:
			case len(named) > 0:
				refusals++
			case errors.Is(err, errInUse):
				next.waiting[group[0]] = err.Error()
			default:
				next.obstacles[group[0]] = err.Error()
			}
			return err == nil
		})
		return named, dependents
	}
	named, dependents := fitting(m.candidates(s), true)
	next.draining = nodeset.Of(named, dependents)
	next.batch, _ = fitting(collect.Filter(named, func(id fleet.NodeID) bool { return s.WhyNotIdle(id) == "" }), false)
}

// bisect offers settle all of some nodes, and then each half of any group that it does not settle.
func bisect(ids []fleet.NodeID, settle func([]fleet.NodeID) bool) {
	if len(ids) == 0 {
		return
	}
	if isSettled := settle(ids); !isSettled && len(ids) > 1 {
		bisect(ids[:len(ids)/2], settle)
		bisect(ids[len(ids)/2:], settle)
	}
}

// candidates returns the pending nodes that may go next, the best first.
func (m *maintenance) candidates(s *survey) []fleet.NodeID {
	f, ids := m.result.Fleet, slices.Clone(s.pending)
	if m.Request.Mode == propose.Restart {
		// A node goes down with what it runs on, so restarting it sooner would restart it twice. One that is down already
		// joins the batch that it was in.
		isAhead, waits := collect.Set(slices.Concat(s.pending, s.booting)), map[*fleet.Need]bool{nil: false}
		for _, id := range f.RunOrder() {
			needs := f.Nodes[id].RunNeeds
			if _, known := waits[needs]; !known {
				waits[needs] = slices.ContainsFunc(slices.Collect(needs.Names()), func(needed fleet.NodeID) bool { return isAhead[needed] })
			}
			isAhead[id] = isAhead[id] || waits[needs]
		}
		ids = slices.DeleteFunc(ids, func(id fleet.NodeID) bool { return waits[f.Nodes[id].RunNeeds] && !nodeset.Has(s.down, id) })
	}
	// The command does not outlive the stop of its own host.
	if others := collect.Filter(ids, func(id fleet.NodeID) bool { return !nodeset.IsHost(f.Nodes[id].Name, m.Request.Host) }); len(others) > 0 {
		ids = others
	}
	draining := collect.Set(m.workspace.Config.ResolveAll(m.record.Draining))
	rank := map[fleet.NodeID]int{}
	for _, id := range ids {
		isIdle := s.WhyNotIdle(id) == ""
		rank[id] = slices.Index([]bool{
			nodeset.Has(s.down, id),
			// If an earlier failure repeats, the restart ends before it harms another node.
			s.Records[id].Booted.After(m.record.Since) || s.Statuses[id].Phase == planner.Stopping,
			isIdle && draining[id],
			// A node that is off takes nothing down, and can then stand in for the others.
			s.Nodes[id].Power == fleet.Off,
			isIdle,
			draining[id],
			true,
		}, true)
	}
	slices.SortStableFunc(ids, func(a, b fleet.NodeID) int { return cmp.Compare(rank[a], rank[b]) })
	return ids
}
