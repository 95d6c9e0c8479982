package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// blockSet has a bit for each of a node's power blocks.
type blockSet uint16

func (s blockSet) has(block int) bool { return s&(1<<block) != 0 }

// way is one means to read or switch a node: a single block, or all of its feeds
// together. Each inner list is one feed's blocks, in the order in which they are tried.
type way [][]int

// waysOf returns the ways that chosen blocks give, in the order in which they are written.
func waysOf(node *fleet.Node, chosen func(block int) bool) (ways []way) {
	var feeds []string
	throughFeeds := -1
	for i, device := range node.Devices {
		switch {
		case !chosen(i):
		case device.Feed == "":
			ways = append(ways, way{{i}})
		default:
			if throughFeeds < 0 {
				throughFeeds, ways = len(ways), append(ways, nil)
			}
			feed := slices.Index(feeds, device.Feed)
			if feed < 0 {
				feed, feeds, ways[throughFeeds] = len(feeds), append(feeds, device.Feed), append(ways[throughFeeds], nil)
			}
			ways[throughFeeds][feed] = append(ways[throughFeeds][feed], i)
		}
	}
	return ways
}

// blockName is how messages name one of several blocks.
func blockName(node *fleet.Node, block int) string {
	if feed := node.Devices[block].Feed; feed != "" {
		return fmt.Sprintf("%s of feed %s", node.Devices[block].Kind, feed)
	}
	return node.Devices[block].Kind
}

// failures is the errors of several blocks, on one line.
type failures []error

func (f failures) Error() string {
	texts := make([]string, len(f))
	for i, err := range f {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

// Is holds for a verdict only if every block gave it: one refused login among other faults must not end a step's polling.
func (f failures) Is(target error) bool {
	return !slices.ContainsFunc(f, func(err error) bool { return !errors.Is(err, target) })
}

func (f *failures) add(node *fleet.Node, block int, err error) {
	if len(node.Devices) > 1 {
		err = fmt.Errorf("%s: %w", blockName(node, block), err)
	}
	*f = append(*f, err)
}

// reading is what a node's blocks say together.
type reading struct {
	state providers.State
	// unreadable is why the state is unknown.
	unreadable error
	// disagreement says which feeds are not on while the node is.
	disagreement string
	// lacksFeed says that one of them cannot be read, so that a stop would only take away the redundancy.
	lacksFeed bool
	// refused holds the blocks whose login was refused, and refusal the last one's error.
	refused blockSet
	refusal error
}

// lockout is the blocks that must not be tried, for fear of locking their accounts.
type lockout struct {
	blocks blockSet
	cause  error
}

func readNode(ctx context.Context, reader providers.Reader, node *fleet.Node, barred lockout) (r reading) {
	if len(node.Devices) == 0 {
		return reading{state: providers.On}
	}
	states, errs := make([]providers.State, len(node.Devices)), make([]error, len(node.Devices))
	for _, feeds := range waysOf(node, func(i int) bool { return !node.Devices[i].SendOnly }) {
		byFeed := make([]providers.State, len(feeds))
		inParallel(len(feeds), func(feed int) {
			for _, i := range feeds[feed] {
				if errs[i] = barred.cause; !barred.blocks.has(i) {
					states[i], errs[i] = reader.Read(ctx, node.Devices[i])
				}
				if byFeed[feed] = states[i]; errs[i] == nil {
					return
				}
			}
		})
		if r.state, r.disagreement = combineFeeds(node, feeds, byFeed); r.state != providers.Unknown {
			r.lacksFeed = slices.Contains(byFeed, providers.Unknown)
			break
		}
	}
	var all failures
	for i, err := range errs {
		if errors.Is(err, providers.ErrRefused) {
			r.refused, r.refusal = r.refused|1<<i, err
		}
		if err != nil {
			all.add(node, i, err)
		}
	}
	if r.state == providers.Unknown {
		r.unreadable = all
	}
	return r
}

// combineFeeds takes a node as off only when every feed is.
func combineFeeds(node *fleet.Node, feeds way, states []providers.State) (state providers.State, disagreement string) {
	powered := slices.IndexFunc(states, func(s providers.State) bool { return s != providers.Off && s != providers.Unknown })
	if powered < 0 {
		return slices.Min(states), ""
	}
	var clauses []string
	for feed, state := range states {
		if state == providers.Off || state == providers.Unknown {
			clauses = append(clauses, fmt.Sprintf("feed %s is %s", node.Devices[feeds[feed][0]].Feed, state))
		}
	}
	return states[powered], strings.Join(clauses, ", ")
}

// switchNode sends an operation by the first way that takes it. It never sends another
// in its place. Blocks in last, whose via is down, are tried only after the others.
func switchNode(ctx context.Context, p providers.Provider, node *fleet.Node, op fleet.Operation, barred lockout, last blockSet) error {
	ways := waysOf(node, func(i int) bool { return node.Devices[i].Offers(op) })
	isDown := func(w way) bool { return len(w) == 1 && len(w[0]) == 1 && last.has(w[0][0]) }
	ways = slices.Concat(filter(ways, func(w way) bool { return !isDown(w) }), filter(ways, isDown))
	var all failures
	for _, feeds := range ways {
		errs, taken := make([]error, len(node.Devices)), make([]bool, len(feeds))
		inParallel(len(feeds), func(feed int) {
			for _, i := range feeds[feed] {
				if errs[i] = barred.cause; !barred.blocks.has(i) {
					errs[i] = p.Switch(ctx, node.Devices[i], op)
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
