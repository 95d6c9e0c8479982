package ec2

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/napctl/napctl/internal/util/collect"
)

// Enough to find one instance in a thousand, and few enough that a pool with
// no capacity at all says so within seconds.
const maxCapacitySplits = 12

var instanceIDInText = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// request is a set of commands that are sent together. EC2 rejects a whole request because of one instance, and the other
// instances must not fail with it.
type request struct {
	commands []*command
	// capacitySplits is shared by the halves of a request, and by their halves.
	capacitySplits *int
}

func newRequest(commands []*command) request { return request{commands, new(int)} }

// resolve answers the commands that the request's outcome decides, and returns
// the others as the requests to make next.
func (r request) resolve(err error) []request {
	rejected, ok := errors.AsType[*apiError](err)
	if !ok || rejected.overloaded() || len(r.commands) == 1 {
		answer(r.commands, err)
		return nil
	}
	// EC2's message may name the instances that are at fault.
	named := instanceIDInText.FindAllString(rejected.message, -1)
	blamed := collect.Filter(r.commands, func(c *command) bool { return slices.Contains(named, c.id) })
	others := collect.Filter(r.commands, func(c *command) bool { return !slices.Contains(named, c.id) })
	if len(blamed) > 0 && len(others) > 0 {
		answer(blamed, err)
		return []request{r.retry(others, rejected)}
	}
	if rejected.lacksCapacity() {
		if pools := r.byPool(rejected); len(pools) > 1 {
			return pools
		}
		*r.capacitySplits++
		if *r.capacitySplits > maxCapacitySplits {
			answer(r.commands, err)
			return nil
		}
	}
	half := len(r.commands) / 2
	return []request{r.retry(r.commands[:half], rejected), r.retry(r.commands[half:], rejected)}
}

func (r request) byPool(rejected *apiError) []request {
	pools := map[string][]*command{}
	for _, c := range r.commands {
		pools[c.capacityPool] = append(pools[c.capacityPool], c)
	}
	return collect.Map(slices.Sorted(maps.Keys(pools)), func(pool string) request { return newRequest(nil).retry(pools[pool], rejected) })
}

func (r request) retry(commands []*command, rejected *apiError) request {
	for _, c := range commands {
		c.lastRejection.Store(rejected)
	}
	return request{commands, r.capacitySplits}
}

func answer(commands []*command, err error) {
	for _, c := range commands {
		c.done <- err
	}
}
