package ec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/napctl/napctl/fleet"
)

// action is a request to EC2 with its options. Only commands with the same
// action share a request, so that none is stopped more harshly than it asked.
type action uint8

const (
	start action = iota
	stop
	hibernate
	forceStop
)

func actionFor(op fleet.Operation, hibernates bool) action {
	switch {
	case op == fleet.PowerOn:
		return start
	case op == fleet.Cut:
		return forceStop
	case hibernates:
		return hibernate
	default:
		return stop
	}
}

// send makes one request for all the instances.
func (c *client) send(ctx context.Context, act action, ids []string) error {
	api, credentials, err := c.open(ctx)
	if err != nil {
		return err
	}
	switch act {
	case start:
		_, err = api.startInstances(ctx, &awsec2.StartInstancesInput{InstanceIds: ids})
	case stop:
		_, err = api.stopInstances(ctx, &awsec2.StopInstancesInput{InstanceIds: ids})
	case hibernate:
		_, err = api.stopInstances(ctx, &awsec2.StopInstancesInput{InstanceIds: ids, Hibernate: aws.Bool(true)})
	case forceStop:
		// With Force alone, EC2 would first wait for another graceful shutdown.
		_, err = api.stopInstances(ctx, &awsec2.StopInstancesInput{InstanceIds: ids, Force: aws.Bool(true), SkipOsShutdown: aws.Bool(true)})
	}
	if err != nil {
		return explainCommand(err, credentials)
	}
	return nil
}
