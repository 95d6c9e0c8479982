package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/sources/schedule"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
)

// runningJobs names the demand for the nodes that have jobs.
const runningJobs = "running jobs"

// poll is one reading of a scheduler.
type poll struct {
	*source
	listing
	jobs         []scheduler.Job
	reservations []scheduler.Reservation
	// ours has the nodes of the block that are listed, and ids has the same by the scheduler's names.
	ours map[fleet.NodeID]*scheduler.Node
	ids  map[string]fleet.NodeID
}

// Poll implements sources.Poller. With PowerSave it returns no error, because a node that Slurm has suspended may be
// stopped even if Slurm cannot be read.
func (s *source) Poll(ctx context.Context, in sources.PollInput, r *sources.Reading) error {
	p := &poll{source: s, ours: map[fleet.NodeID]*scheduler.Node{}, ids: map[string]fleet.NodeID{}}
	// In this order, a job that starts in between shows both as waiting and on its node.
	var jobsErr, nodesErr error
	p.jobs, jobsErr = s.client.Jobs(ctx)
	if jobsErr == nil || s.PowerSave {
		p.listing, nodesErr = s.list(ctx)
	}
	err := cmp.Or(nodesErr, jobsErr)
	if err == nil {
		p.noteOutsideNodes(r)
	} else {
		p.doubtOutsideNodes(in.Ledger, r)
	}
	if err != nil && !s.PowerSave {
		return err
	}
	p.noteNodes(in, nodesErr, r)
	running := p.noteJobs(r)
	if err != nil {
		r.Problems = append(r.Problems, problem.New(problem.Source, s.Name(),
			"it cannot be read, so it is told of no node that cannot start, and nodes that it has not suspended stay on: "+err.Error()))
		return nil //nolint:nilerr // It is a problem now, and what has been read stands.
	}

	quotas := p.reserved(ctx, in.Ledger, r)
	if len(running) > 0 && !s.PowerSave {
		quotas = append(quotas, sources.Quota{Name: runningJobs, Pool: running, Count: len(running)})
	}
	patience := s.Patience
	if patience == 0 && len(r.Waiting[s.Queue.Name]) > 0 {
		patience = s.client.Cycle(ctx)
	}
	r.OnceJudged = append(r.OnceJudged, func(found sources.Judged) {
		waiting, trials := p.serveWaitingJobs(found, patience)
		r.StoreQuotas(s.site.Fleet, s.Queue.Name, append(quotas, waiting...))
		r.Edits = append(r.Edits, storeTrials(s.Queue.Name, trials))
	})
	return nil
}

func (p *poll) noteNodes(in sources.PollInput, unread error, r *sources.Reading) {
	for _, id := range p.Nodes() {
		record := in.Records[id]
		// A node that has been off since Slurm suspended it has been switched on by somebody else.
		record.Suspended = record.Suspended && record.LastSeen != fleet.Off
		node, err := p.find(p.listing, id, &record)
		if busy := p.objection(node, cmp.Or(unread, err), &record); busy != nil {
			r.Busy[id] = busy
		}
		if unread != nil && !isSuspended(&record) {
			r.Jobs[id] = sources.UnknownJobs(p.Name())
		}
		if err != nil {
			continue
		}
		p.ours[id], p.ids[node.Name], r.States[id] = &node, id, describeState(&node)
		if node.Service == scheduler.DrainedByOthers {
			r.TakenOut[id] = node.Objection()
		}
		if err := checkRegistered(node, &record); err != nil {
			r.Unready[id] = err
		}
	}
}

// describeState adds the reason for somebody else's drain, which would otherwise look like that of a sleeping node.
func describeState(node *scheduler.Node) string {
	return phrase.WithReason(node.State, phrase.If(node.Service == scheduler.DrainedByOthers, fmt.Sprintf("%.40s", node.Note)))
}

// noteJobs records the jobs on each node, and the waits of the others. It returns the nodes that jobs are listed on.
func (p *poll) noteJobs(r *sources.Reading) (running []fleet.NodeID) {
	for i := range p.jobs {
		job := &p.jobs[i]
		for _, id := range p.idsOf(job.Hosts) {
			r.Jobs[id], running = append(r.Jobs[id], DescribeJob(job.IDs[0], job.User)), append(running, id)
			if r.Busy[id] == nil {
				r.Busy[id] = errors.New(p.Name() + " has a job on it")
			}
		}
	}
	r.Waiting[p.Queue.Name] = p.backlogs()
	for id, node := range p.ours {
		noteUnlistedJob(r, id, node)
	}
	return nodeset.Of(running)
}

// noteUnlistedJob is for a job that has started since the jobs were listed, or that is hidden from napctl's user.
func noteUnlistedJob(r *sources.Reading, id fleet.NodeID, node *scheduler.Node) {
	if node.HasJobs && len(r.Jobs[id]) == 0 {
		r.Jobs[id] = []string{"a job on " + node.Name + " that is not listed"}
	}
}

// idsOf returns the block's nodes among some of the scheduler's.
func (p *poll) idsOf(hosts []string) (ids []fleet.NodeID) {
	for _, host := range hosts {
		if node := p.Find(host); node != nil {
			if id, isOurs := p.ids[node.Name]; isOurs {
				ids = append(ids, id)
			}
		}
	}
	return nodeset.Of(ids)
}

// ownReservations begins the name of a reservation that is there for napctl's sake, and so demands nothing.
const ownReservations = "napctl"

// reserved reads the reservations, and returns their demand. Each begins as early as its nodes need to be ready in time.
func (p *poll) reserved(ctx context.Context, ledger *state.Ledger, r *sources.Reading) (quotas []sources.Quota) {
	var err error
	if p.reservations, err = p.client.Reservations(ctx); err != nil {
		r.Problems = append(r.Problems, problem.New(problem.Source, p.Name(), "its reservations cannot be read, so their demand stays as it was: "+err.Error()))
		return slices.DeleteFunc(sources.StoredQuotas(p.site, ledger, p.Queue.Name), func(q sources.Quota) bool { return q.Until.IsZero() })
	}
	schedules := schedule.New(p.site)
	for _, reservation := range p.reservations {
		ids := collect.Filter(p.idsOf(reservation.Hosts), func(id fleet.NodeID) bool { return p.ours[id].Service != scheduler.DrainedByOthers })
		if len(ids) == 0 || reservation.IsMaintenance || strings.HasPrefix(reservation.Name, ownReservations) {
			continue
		}
		lead := schedules.StartTakes(nodeset.NeedAll(ids)) + p.site.Settings.StartMargin
		quotas = append(quotas, sources.Quota{
			Name: "reservation " + reservation.Name, Pool: ids, Count: len(ids), From: reservation.Start.Add(-lead).UTC(), Until: reservation.End.UTC(),
		})
	}
	return quotas
}
