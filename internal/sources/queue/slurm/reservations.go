package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// Reservations implements scheduler.Client. It reads text, since scontrol has JSON for them only from 23.02.
func (c *Client) Reservations(ctx context.Context) ([]scheduler.Reservation, error) {
	if !c.CanReserve() {
		return nil, nil
	}
	return scheduler.Read(ctx, c.programs, c.programs.Command("scontrol", "--all", "--oneliner", "show", "reservations"), scanReservations)
}

// CanReserve reports whether the reservations can be read and changed from here.
func (c *Client) CanReserve() bool { return c.hasScontrol() }

// Reserve makes a reservation in which no job runs. With MAINT it may overlap others, and with IGNORE_JOBS it may have
// nodes whose jobs outlast its start. Slurm lets those jobs run on.
func (c *Client) Reserve(ctx context.Context, r scheduler.Reservation) error {
	return c.programs.Run(ctx, c.programs.Command("scontrol", "create", "reservation", "reservationname="+r.Name, "users=root", "flags=maint,ignore_jobs",
		fmt.Sprint("starttime=uts", r.Start.Unix()), fmt.Sprint("endtime=uts", r.End.Unix()), "nodes="+fleet.FoldHosts(r.Hosts)))
}

// SetReserved changes the nodes of a reservation.
func (c *Client) SetReserved(ctx context.Context, r scheduler.Reservation) error {
	return c.programs.Run(ctx, c.programs.Command("scontrol", "update", "reservationname="+r.Name, "nodes="+fleet.FoldHosts(r.Hosts)))
}

// Unreserve deletes a reservation.
func (c *Client) Unreserve(ctx context.Context, name string) error {
	return c.programs.Run(ctx, c.programs.Command("scontrol", "delete", "reservationname="+name))
}

// markReservedForCaps tells napctl's own reservations from those in which somebody may be at work.
func (c *Client) markReservedForCaps(ctx context.Context, nodes []nodeRecord) {
	isReserved := func(n nodeRecord) bool {
		return slices.ContainsFunc(n.states(), func(state string) bool { return slices.Contains(reservedStates, state) })
	}
	if !slices.ContainsFunc(nodes, isReserved) {
		return
	}
	reservations, _ := c.Reservations(ctx) // Without them, every reserved node counts as busy.
	const clockSkew = time.Minute
	forCaps, forOthers := map[string]bool{}, map[string]bool{}
	for _, r := range reservations {
		hosts := forOthers
		if strings.HasPrefix(r.Name, scheduler.CapReservations) {
			hosts = forCaps
		}
		for i := 0; i < len(r.Hosts) && time.Until(r.Start) < clockSkew; i++ {
			hosts[r.Hosts[i]] = true
		}
	}
	for i := range nodes {
		nodes[i].isReservedForCap = forCaps[nodes[i].Name] && !forOthers[nodes[i].Name]
	}
}
