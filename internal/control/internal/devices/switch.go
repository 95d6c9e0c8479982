package devices

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

// Switch sends an operation by the first way that takes it. It never sends another
// in its place. Blocks in last, whose via is down, are tried only after the others.
// If a block took the command after others had failed, fallback says which and why.
func (p *Devices) Switch(ctx context.Context, node *fleet.Node, op fleet.Operation, barred Lockout, last Blocks) (fallback string, _ error) {
	ways := waysOf(node, func(i int) bool { return node.Devices[i].Offers(op) })
	isDown := func(w way) bool { return len(w) == 1 && len(w[0]) == 1 && last.has(w[0][0]) }
	down := slices.DeleteFunc(slices.Clone(ways), func(w way) bool { return !isDown(w) })
	ways = append(slices.DeleteFunc(ways, isDown), down...)
	var all failures
	for _, feeds := range ways {
		errs, taken, takers := make([]error, len(node.Devices)), make([]bool, len(feeds)), make([]string, len(feeds))
		wait.All(len(feeds), len(feeds), func(feed int) {
			for _, i := range feeds[feed] {
				errs[i] = barred.Cause
				if !barred.Blocks.has(i) {
					errs[i] = p.switchBlock(ctx, node.Devices[i], op)
				}
				// A command that may have worked is not sent twice: a second press of the power button can cut.
				taken[feed] = errs[i] == nil || errors.Is(errs[i], providers.ErrUnconfirmed)
				if taken[feed] {
					takers[feed] = BlockName(node, i)
					return
				}
			}
		})
		var unconfirmed error
		for i, err := range errs {
			if errors.Is(err, providers.ErrUnconfirmed) {
				unconfirmed = err
			}
			if err != nil && (!errors.Is(err, providers.ErrUnconfirmed) || slices.Contains(taken, false)) {
				all.add(node, i, err)
			}
		}
		if !slices.Contains(taken, false) {
			return all.fallbackTo(takers...), unconfirmed
		}
	}
	if len(all) == 0 {
		return "", fmt.Errorf("no power block offers the operation %q", op)
	}
	// One block that was never tried properly is enough to forbid a cut.
	if slices.ContainsFunc(all, func(err error) bool { return errors.Is(err, providers.ErrRefused) }) || barred.Blocks != 0 {
		return "", partlyUntried{all}
	}
	return "", all
}

func (p *Devices) switchBlock(ctx context.Context, device fleet.Device, op fleet.Operation) error {
	ctx, began := trace.WithNode(ctx, device.Node), time.Now()
	err := p.provider(device.Kind).Switch(ctx, device, op)
	trace.Exchange(ctx, "device", began, device.Kind+" "+string(op), "taken", err)
	return err
}
