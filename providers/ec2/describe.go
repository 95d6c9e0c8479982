package ec2

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/internal/batch"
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
			listed, err := query(ctx, api, chunk)
			if err != nil {
				copy(results[first:], batch.All[instance](len(chunk), explainRead(err, credentials)))
				return
			}
			for i, id := range chunk {
				found, ok := listed[id]
				results[first+i].Value = found
				if !ok {
					// Not ErrGone: the likelier cause is the wrong region or account.
					results[first+i].Err = fmt.Errorf("EC2 lists no instance %s in %s; check instance_id, region and profile",
						id, api.Options().Region)
				}
			}
		})
	}
	queries.Wait()
	return results
}

// query uses a filter, because InstanceIds fails as a whole if one is missing.
func query(ctx context.Context, api *awsec2.Client, ids []string) (map[string]instance, error) {
	pages := awsec2.NewDescribeInstancesPaginator(api, &awsec2.DescribeInstancesInput{
		Filters:    []types.Filter{{Name: aws.String("instance-id"), Values: slices.Compact(slices.Sorted(slices.Values(ids)))}},
		MaxResults: aws.Int32(maxPageSize),
	}, func(o *awsec2.DescribeInstancesPaginatorOptions) { o.StopOnDuplicateToken = true })

	listed := make(map[string]instance, len(ids))
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, described := range reservation.Instances {
				found := instanceFrom(described)
				listed[found.id] = found
			}
		}
	}
	return listed, nil
}
