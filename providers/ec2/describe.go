package ec2

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/providers"
)

const (
	// EC2's limits for one DescribeInstances.
	maxFilterValues = 200
	maxPageSize     = 1000

	parallelQueries = 8
)

// describe looks up instances, with one result for each ID.
func (c *client) describe(ctx context.Context, ids []string) []batch.Result[instance] {
	api, credentials, err := c.open(ctx)
	if err != nil {
		return batch.All[instance](len(ids), err)
	}
	var (
		results = make([]batch.Result[instance], len(ids))
		slots   = make(chan struct{}, parallelQueries)
		queries sync.WaitGroup
	)
	for first := 0; first < len(ids); first += maxFilterValues {
		chunk := ids[first:min(first+maxFilterValues, len(ids))]
		slots <- struct{}{}
		queries.Go(func() {
			defer func() { <-slots }()
			// A filter, because InstanceIds fails as a whole if one is missing.
			filter := types.Filter{Name: aws.String("instance-id"), Values: slices.Compact(slices.Sorted(slices.Values(chunk)))}
			listed, err := query(ctx, api, credentials, []types.Filter{filter})
			if err != nil {
				copy(results[first:], batch.All[instance](len(chunk), err))
				return
			}
			for i, id := range chunk {
				found, ok := listed[id]
				results[first+i].Value = found
				if !ok {
					// Not ErrGone: the likelier cause is the wrong region or account.
					results[first+i].Err = fmt.Errorf("%w: EC2 lists no instance %s in %s; check instance_id, region, profile and role_arn",
						providers.ErrNoTarget, id, api.options.Region)
				}
			}
		})
	}
	queries.Wait()
	return results
}

// query returns every instance that passes the filters, by ID, or an error.
func query(ctx context.Context, api *sdkClient, credentials aws.Credentials, filters []types.Filter) (map[string]instance, error) {
	input := &awsec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(maxPageSize)}
	listed, tokens := map[string]instance{}, map[string]bool{}
	for {
		page, err := api.describeInstances(ctx, input)
		if err != nil {
			return nil, explainRead(err, credentials)
		}
		// The SDK takes any page, such as a proxy's, for an empty list.
		if page.Reservations == nil {
			return nil, errors.New("the answer is not a list of instances; check endpoint, and any proxy")
		}
		for _, reservation := range page.Reservations {
			for _, described := range reservation.Instances {
				found := instanceFrom(described)
				listed[found.id] = found
			}
		}
		token := aws.ToString(page.NextToken)
		if token == "" {
			return listed, nil
		}
		if tokens[token] {
			return nil, errors.New("EC2 offered the same page of instances twice; check endpoint, and any proxy")
		}
		tokens[token], input.NextToken = true, page.NextToken
	}
}
