package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/sources"
	"github.com/napctl/napctl/internal/sources/caps"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/planner"
)

const (
	// reservedAhead is how long before it binds a cap's window gets its reservation, and mostReserved how many have one.
	reservedAhead = 7 * 24 * time.Hour
	mostReserved  = 32
)

// reservationPrefix tells this queue block's reservations from those of another that uses the same Slurm.
func (t teller) reservationPrefix() string {
	return fmt.Sprintf("%s%.3x-", scheduler.CapReservations, sha256.Sum256([]byte(t.Ledger.Site+"/"+t.Queue.Name)))
}

// reserve has Slurm keep jobs that would run into a cap's window off the nodes that will be shed for it. Once a cap binds,
// drains take the place of its reservation.
func (r room) reserve(ctx context.Context, windows []caps.Window) error {
	if r.slurm == nil || !r.slurm.CanReserve() {
		return nil
	}
	listed, err := r.slurm.Reservations(ctx)
	if err != nil {
		return fault.Mark(err, sources.ErrNotListed)
	}
	made := collect.Filter(listed, func(made scheduler.Reservation) bool { return strings.HasPrefix(made.Name, r.reservationPrefix()) })
	wanted, err := r.wantedReservations(windows, made)
	if err != nil {
		return err
	}
	var errs []error
	journal := func(detail string, change func() error) {
		errs = append(errs, r.workspace.Journal(ctx, "", state.ActionReserve, detail, change))
	}
	for _, want := range wanted {
		detail := fmt.Sprintf("%s has %s from %s", want.Name, fleet.FoldHosts(want.Hosts), want.Start.Format(time.RFC3339))
		switch i := slices.IndexFunc(made, func(made scheduler.Reservation) bool { return made.Name == want.Name }); {
		case i < 0:
			journal(detail, func() error { return r.slurm.Reserve(ctx, want) })
		case !slices.Equal(sortedHosts(made[i].Hosts), want.Hosts):
			journal(detail, func() error { return r.slurm.SetReserved(ctx, want) })
		}
	}
	for _, old := range made {
		// A pause drains nothing, so a reservation that has begun stays.
		isKept := r.Paused != "" && !old.Start.After(r.At) && len(windows) > 0
		if !isKept && !slices.ContainsFunc(wanted, func(want scheduler.Reservation) bool { return want.Name == old.Name }) {
			journal(old.Name+" is deleted", func() error { return r.slurm.Unreserve(ctx, old.Name) })
		}
	}
	return errors.Join(errs...)
}

func sortedHosts(hosts ...[]string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(hosts...)), fleet.CompareNames))
}

func (r room) wantedReservations(windows []caps.Window, made []scheduler.Reservation) (wanted []scheduler.Reservation, _ error) {
	var spans []scheduler.Reservation
	for _, w := range collect.Filter(windows, func(w caps.Window) bool { return w.Binds.After(r.At) }) {
		start, end := w.Binds.Truncate(time.Second), cmp.Or(w.Until, w.From.Add(reservedAhead))
		spans = append(spans, scheduler.Reservation{Name: fmt.Sprintf("%s%d-%d", r.reservationPrefix(), start.Unix(), end.Unix()), Start: start, End: end})
	}
	slices.SortFunc(spans, func(a, b scheduler.Reservation) int { return strings.Compare(a.Name, b.Name) })
	spans = slices.CompactFunc(spans, func(a, b scheduler.Reservation) bool { return a.Name == b.Name })
	// The windows of one schedule get the same nodes, so that a job of several days has somewhere to run.
	surplusFor := map[string][]string{}
	for _, span := range spans[:min(len(spans), mostReserved)] {
		var has []string
		if i := slices.IndexFunc(made, func(made scheduler.Reservation) bool { return made.Name == span.Name }); i >= 0 {
			has = made[i].Hosts
		}
		in := r.InputAt(span.Start.Add(time.Second))
		key := describeInput(in)
		if _, isKnown := surplusFor[key]; !isKnown {
			isReserved := collect.Set(has)
			ids, err := r.toReserve(in, spans[0].Start, collect.Set(r.ids(func(id fleet.NodeID) bool { return isReserved[r.nodes[id].Name] })))
			if err != nil {
				return nil, err
			}
			surplusFor[key] = sortedHosts(collect.Map(ids, func(id fleet.NodeID) string { return r.nodes[id].Name }))
		}
		// A node that is reserved in the place of another may get a long job before that takes effect. So the other is
		// released only when the next look has shown that it has not.
		span.Hosts = surplusFor[key]
		if both := sortedHosts(has, span.Hosts); len(both) > len(has) {
			span.Hosts = both
		}
		if len(span.Hosts) > 0 {
			wanted = append(wanted, span)
		}
	}
	return wanted, nil
}

// describeInput is the same for two instants that have the same caps and demands.
func describeInput(in planner.Input) string {
	limits := collect.Map(in.Caps, func(c planner.Cap) string { return fmt.Sprint(c.Name, " ", int64(c.Watts)) })
	return fmt.Sprintf("%q %q", limits, collect.Map(in.Demands, func(d fleet.Demand) string { return d.Name }))
}
