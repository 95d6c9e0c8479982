package ec2

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsec2 "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Inspect makes no dry run of a start or a stop, since an endpoint that ignored the flag would carry it out.
func (p *provider) Inspect(ctx context.Context, device fleet.Device) (found providers.Inspection, _ error) {
	c := p.client(device)
	i, err := c.find(ctx, device)
	if err != nil {
		return found, err
	}
	found.Add("type and zone", strings.TrimSpace(i.capacityPool))
	found.Add("lifecycle", string(i.lifecycle))
	found.Add("state reason", oneLine(i.reason))
	if i.status == types.InstanceStateNameStopped && i.reason != "" && !isOrdinaryStop(i.reason) {
		found.Warnf("a start may fail, since EC2 itself stopped the instance: %s%s", oneLine(i.reason), kmsAdvice(i.reason))
	}
	if !device.Offers(fleet.Shutdown) && !device.Offers(fleet.Cut) {
		return found, nil
	}
	if err := i.checkStoppable(); err != nil {
		found.Warnf("a stop will fail: %v", err)
	}
	if device.Settings.Get("hibernate").Bool && !i.canHibernate {
		found.Warnf("a stop will fail, since the instance was not launched with hibernation enabled; remove hibernate")
	}
	switch isProtected, err := c.hasStopProtection(ctx, device, i.id); {
	case err != nil:
		found.Add("stop protection", "not known: "+err.Error())
	case isProtected:
		found.Warnf("a stop will fail, since the instance has stop protection; turn that off, or make the node always_on")
	}
	return found, nil
}

// hasStopProtection costs a request for each instance, so the requests go one by one, and end at the first failure.
func (c *client) hasStopProtection(ctx context.Context, device fleet.Device, id string) (isProtected bool, _ error) {
	c.inspecting.Lock()
	defer c.inspecting.Unlock()
	if c.inspectionErr != nil {
		return false, c.inspectionErr
	}
	isProtected, c.inspectionErr = withTimeout(ctx, device, func(ctx context.Context) (bool, error) {
		api, credentials, err := c.open(ctx)
		if err != nil {
			return false, err
		}
		answer, err := api.describeInstanceAttribute(ctx, &awsec2.DescribeInstanceAttributeInput{InstanceId: &id, Attribute: types.InstanceAttributeNameDisableApiStop})
		if err != nil {
			return false, explainCommand(err, credentials)
		}
		return answer.DisableApiStop != nil && aws.ToBool(answer.DisableApiStop.Value), nil
	})
	return isProtected, c.inspectionErr
}
