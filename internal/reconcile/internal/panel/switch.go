package panel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/wait"
	"github.com/napctl/napctl/providers"
)

// Switch sends an operation by the first way that takes it. It never sends another
// in its place. Blocks in last, whose via is down, are tried only after the others.
func (p *Panel) Switch(ctx context.Context, node *fleet.Node, op fleet.Operation, barred Lockout, last Blocks) error {
	ways := waysOf(node, func(i int) bool { return node.Devices[i].Offers(op) })
	isDown := func(w way) bool { return len(w) == 1 && len(w[0]) == 1 && last.has(w[0][0]) }
	down := slices.DeleteFunc(slices.Clone(ways), func(w way) bool { return !isDown(w) })
	ways = append(slices.DeleteFunc(ways, isDown), down...)
	var all failures
	for _, feeds := range ways {
		errs, taken := make([]error, len(node.Devices)), make([]bool, len(feeds))
		wait.All(len(feeds), len(feeds), func(feed int) {
			for _, i := range feeds[feed] {
				if errs[i] = barred.Cause; !barred.Blocks.has(i) {
					errs[i] = p.provider(node.Devices[i].Kind).Switch(ctx, node.Devices[i], op)
				}
				// A command that may have worked is not sent twice: a second press of the power button can cut.
				if taken[feed] = errs[i] == nil || errors.Is(errs[i], providers.ErrUnconfirmed); taken[feed] {
					return
				}
			}
		})
		var unconfirmed error
		for i, err := range errs {
			if errors.Is(err, providers.ErrUnconfirmed) {
				unconfirmed = err
			}
			if err != nil {
				all.add(node, i, err)
			}
		}
		if !slices.Contains(taken, false) {
			return unconfirmed
		}
	}
	if len(all) == 0 {
		return fmt.Errorf("no power block offers the operation %q", op)
	}
	return all
}
