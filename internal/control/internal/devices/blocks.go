package devices

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
)

// Blocks has a bit for each of a node's power blocks.
type Blocks uint16

func (s Blocks) has(block int) bool { return s&(1<<block) != 0 }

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

// BlockName is how messages name one of several blocks.
func BlockName(node *fleet.Node, block int) string {
	if feed := node.Devices[block].Feed; feed != "" {
		return fmt.Sprintf("%s of feed %s", node.Devices[block].Kind, feed)
	}
	return node.Devices[block].Kind
}

// failures is the errors of several blocks, on one line.
type failures []error

func (f failures) Error() string {
	return strings.Join(collect.Map(f, error.Error), "; ")
}

// Is is true of an error that ends a step, such as a refused login, only if every block gave it. It is true of a local fault or a busy
// device if any block had one, since that block might have worked.
func (f failures) Is(target error) bool {
	if target == providers.ErrLocal || target == providers.ErrTransient {
		return slices.ContainsFunc(f, func(err error) bool { return errors.Is(err, target) })
	}
	return !slices.ContainsFunc(f, func(err error) bool { return !errors.Is(err, target) })
}

// fallbackTo is empty if nothing has failed.
func (f failures) fallbackTo(blocks ...string) string {
	if len(f) == 0 {
		return ""
	}
	return fmt.Sprintf("fell back to %s after %v", strings.Join(blocks, " and "), f)
}

// partlyUntried is the failures of a command for which one block refused the login. That block might have worked, so the whole counts as
// a local fault.
type partlyUntried struct{ failures }

func (p partlyUntried) Is(target error) bool {
	return target == providers.ErrLocal || p.failures.Is(target)
}

func (f *failures) add(node *fleet.Node, block int, err error) {
	if len(node.Devices) > 1 {
		err = fmt.Errorf("%s: %w", BlockName(node, block), err)
	}
	*f = append(*f, err)
}

// Lockout is the blocks that must not be tried, for fear of locking their accounts.
type Lockout struct {
	Blocks Blocks
	Cause  error
}
