package ec2

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

// instance holds the parts of EC2's description of an instance that napctl uses.
type instance struct {
	id     string
	status types.InstanceStateName
	// reason is EC2's explanation of the last change of status.
	reason string
	// capacityPool is the instance type and the zone. EC2 has or lacks capacity for each such pair.
	capacityPool  string
	instanceType  string
	tags          map[string]string
	lifecycle     types.InstanceLifecycleType
	ephemeralRoot bool
	canHibernate  bool
}

func instanceFrom(described types.Instance) instance {
	i := instance{
		id:            aws.ToString(described.InstanceId),
		capacityPool:  string(described.InstanceType),
		instanceType:  string(described.InstanceType),
		tags:          map[string]string{},
		lifecycle:     described.InstanceLifecycle,
		ephemeralRoot: described.RootDeviceType == types.DeviceTypeInstanceStore,
	}
	i.canHibernate = described.HibernationOptions != nil && aws.ToBool(described.HibernationOptions.Configured)
	if described.State != nil {
		i.status = described.State.Name
	}
	if described.StateReason != nil {
		i.reason = aws.ToString(described.StateReason.Message)
	}
	if described.Placement != nil {
		i.capacityPool += " " + aws.ToString(described.Placement.AvailabilityZone)
	}
	for _, tag := range described.Tags {
		i.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return i
}

func (i instance) state() (providers.State, error) {
	switch i.status {
	case types.InstanceStateNameRunning:
		return providers.On, nil
	case types.InstanceStateNameStopped:
		return providers.Off, nil
	case types.InstanceStateNamePending:
		return providers.Starting, nil
	case types.InstanceStateNameStopping:
		return providers.Stopping, nil
	case types.InstanceStateNameShuttingDown, types.InstanceStateNameTerminated:
		return providers.Unknown, fmt.Errorf("%w: instance %s has been %s; change instance_id or remove the node",
			providers.ErrGone, i.id, phrase.WithReason("terminated", oneLine(i.reason)))
	default:
		return providers.Unknown, fmt.Errorf("EC2 gives instance %s the state %q, which napctl does not know", i.id, i.status)
	}
}

// checkStoppable refuses a stop from which the instance would not come back.
func (i instance) checkStoppable() error {
	switch scalingGroup := i.tags["aws:autoscaling:groupName"]; {
	case scalingGroup != "":
		return fmt.Errorf("instance %s must not be stopped, because its Auto Scaling group %q would terminate it as unhealthy; "+
			"detach it from the group, or make the node always_on", i.id, scalingGroup)
	case i.ephemeralRoot:
		return fmt.Errorf("instance %s cannot be stopped, because its root volume is an instance store; "+
			"make the node always_on", i.id)
	default:
		return nil
	}
}
