// Package pbs reads and drains the two families of PBS: Torque, and OpenPBS with PBS Professional. They have the
// same commands, and the list of nodes shows which of them a site runs.
package pbs

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
)

type client struct {
	programs scheduler.Programs
	// cluster is from the last listing of the nodes, and nil before the first.
	cluster atomic.Pointer[cluster]
	// needsVnodes is set once a host has turned out to have several vnodes.
	needsVnodes atomic.Bool
}

// New runs nothing.
func New(programs scheduler.Programs) scheduler.Client { return &client{programs: programs} }

// Cycle returns the default of scheduler_iteration, which is the same in both families.
func (*client) Cycle(context.Context) time.Duration { return 10 * time.Minute }

func (c *client) Nodes(ctx context.Context) ([]scheduler.Node, error) {
	hosts, err := c.readHosts(ctx)
	if err != nil {
		return nil, err
	}
	nodes, cluster := survey(hosts)
	c.cluster.Store(cluster)
	return nodes, nil
}

func (c *client) readHosts(ctx context.Context) ([]host, error) {
	if len(c.programs.NodesCommand) > 0 {
		return scheduler.Read(ctx, c.programs, c.programs.NodesCommand, parseHosts)
	}
	// Torque has no -v, so it is used only where the plain listing has hidden something.
	if !c.needsVnodes.Load() {
		hosts, err := scheduler.Read(ctx, c.programs, c.programs.Command("pbsnodes", "-a"), parseHosts)
		if err != nil || !slices.ContainsFunc(hosts, host.isSummary) {
			return hosts, err
		}
		c.needsVnodes.Store(true)
	}
	return scheduler.Read(ctx, c.programs, c.programs.Command("pbsnodes", "-av"), parseHosts)
}

// knownCluster lists the nodes only if this client has not done so yet.
func (c *client) knownCluster(ctx context.Context) (*cluster, error) {
	if known := c.cluster.Load(); known != nil {
		return known, nil
	}
	_, err := c.Nodes(ctx)
	return c.cluster.Load(), err
}

func (c *client) Jobs(ctx context.Context) ([]scheduler.Job, error) {
	command := c.programs.JobsCommand
	if len(command) == 0 {
		// Without -t, Torque prints one record for an array, which does not say how many of its tasks wait.
		command = c.programs.Command("qstat", "-f", "-t")
	}
	listing, err := scheduler.Read(ctx, c.programs, command, parseJobs)
	if err != nil || len(listing.asks) == 0 {
		return listing.jobs, err
	}
	cluster, err := c.knownCluster(ctx)
	if err != nil {
		return nil, err
	}
	var reservations []scheduler.Reservation
	if slices.ContainsFunc(listing.asks, func(a ask) bool { return reservationQueue.MatchString(a.queue) }) {
		if reservations, err = c.Reservations(ctx); err != nil {
			return nil, err
		}
	}
	reserved := collect.Set(collect.Map(reservations, func(r scheduler.Reservation) string { return r.Name }))
	for _, a := range listing.asks {
		*a.request = cluster.request(a, reserved[a.queue])
	}
	return listing.jobs, nil
}

func (c *client) Reservations(ctx context.Context) ([]scheduler.Reservation, error) {
	// A site that has replaced a listing may have no PBS commands on this machine.
	if len(c.programs.NodesCommand)+len(c.programs.JobsCommand) > 0 {
		return nil, nil
	}
	cluster, err := c.knownCluster(ctx)
	if err != nil || !cluster.isOpenPBS {
		return nil, err
	}
	reservations, err := scheduler.Read(ctx, c.programs, c.programs.Command("pbs_rstat", "-f"), cluster.parseReservations)
	// The path may be a folder of wrappers, with only pbsnodes and qstat in it.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	return reservations, err
}
