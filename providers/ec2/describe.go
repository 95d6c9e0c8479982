package ec2

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/wait"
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
	chunks := slices.Collect(slices.Chunk(ids, maxFilterValues))
	results := make([][]batch.Result[instance], len(chunks))
	wait.All(len(chunks), parallelQueries, func(n int) {
		// A filter, because InstanceIds fails as a whole if one instance is missing.
		filter := types.Filter{Name: aws.String("instance-id"), Values: slices.Compact(slices.Sorted(slices.Values(chunks[n])))}
		listed, queryErr := query(ctx, api, credentials, []types.Filter{filter})
		for _, id := range chunks[n] {
			found, isListed := listed[id]
			err := queryErr
			if err == nil && !isListed {
				// Not ErrGone: the likelier cause is the wrong region or account.
				err = fmt.Errorf("%w: EC2 lists no instance %s in %s; check instance_id, region, profile and role_arn",
					providers.ErrNoTarget, id, api.options.Region)
			}
			results[n] = append(results[n], batch.Result[instance]{Value: found, Err: err})
		}
	})
	return slices.Concat(results...)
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
		// The SDK decodes any other document, such as a proxy's error page, as an empty list.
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
