package ec2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/fleet"
)

// Discover lists instances in order of ID.
func (p *provider) Discover(ctx context.Context, example fleet.Device, tags map[string]string) ([]fleet.FoundDevice, error) {
	if len(tags) == 0 {
		return nil, errors.New("no tag is given, which would take every instance in the region; give at least one")
	}
	listed, err := withTimeout(ctx, example, func(ctx context.Context) (map[string]instance, error) {
		api, credentials, err := p.client(example).open(ctx)
		if err != nil {
			return nil, err
		}
		return query(ctx, api, credentials, tagFilters(tags))
	})
	if err != nil {
		return nil, err
	}
	var found []fleet.FoundDevice
	for _, id := range slices.Sorted(maps.Keys(listed)) {
		i := listed[id]
		if !instanceIDPattern.MatchString(id) {
			return nil, fmt.Errorf("EC2 lists an instance with the ID %q, which is not one; check endpoint", oneLine(id))
		}
		if i.hasTags(tags) && i.switchable() {
			found = append(found, fleet.FoundDevice{ID: id, Type: i.instanceType, Tags: i.tags})
		}
	}
	return found, nil
}

// tagFilters returns filters that may match too many instances, but never too few. A value that EC2 would read as wildcards or
// escapes is not filtered on, and hasTags checks it afterwards.
func tagFilters(tags map[string]string) []types.Filter {
	var filters []types.Filter
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		value := tags[key]
		if value == "" || strings.ContainsAny(value, `*?\[`) {
			value = "*"
		}
		filters = append(filters, types.Filter{Name: aws.String("tag:" + key), Values: []string{value}})
	}
	return filters
}

func (i instance) hasTags(tags map[string]string) bool {
	for key, want := range tags {
		if value, ok := i.tags[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// switchable reports whether the instance can be stopped, and started again.
func (i instance) switchable() bool {
	switch {
	case i.status == types.InstanceStateNameShuttingDown, i.status == types.InstanceStateNameTerminated:
		return false
	case i.lifecycle == types.InstanceLifecycleTypeSpot, i.lifecycle == types.InstanceLifecycleTypeScheduled:
		// Only a persistent Spot request's instance can be stopped, and the
		// description does not say which kind of request it has.
		return false
	}
	return i.checkStoppable() == nil
}
