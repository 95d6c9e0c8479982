package supervisor

import (
	"context"
	"fmt"
	"sync"

	"github.com/napctl/napctl/internal/control/metering"
	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sources"
)

// batch is the messages and readings that one member sends to the managers of another member.
type batch struct {
	// Waiting is the leader's last reading of the queues.
	Waiting map[string][]sources.Backlog `json:"waiting,omitzero"`
	// Measurements is the leader's last reading of the devices' sensors and of the meters.
	Measurements *metering.Measurements `json:"measurements,omitempty"`
	// Readings has sensor readings by object and sensor, for the objects whose parent runs on the receiving member.
	Readings  map[string]map[string]engine.Reading `json:"readings,omitempty"`
	Envelopes []engine.Envelope                    `json:"envelopes,omitempty"`
}

// outbox holds the next batch for one member. Only one batch is sent at a time, so that messages stay in order.
type outbox struct {
	next      *batch
	isSending bool
}

// maxEnvelopes bounds a batch. Further messages to a slow member stay in the Engine, which has its own limit.
const maxEnvelopes = 100_000

// batchFor returns the batch that is being filled for a member. The caller holds the supervisor's mu, here and in the four methods below.
func (p *peers) batchFor(member string) *batch {
	if p.outboxes[member] == nil {
		p.outboxes[member] = &outbox{}
	}
	box := p.outboxes[member]
	if box.next == nil {
		box.next = &batch{Readings: map[string]map[string]engine.Reading{}}
	}
	return box.next
}

// shareQueues sends the leader's reading of the queues to the other members, since only the leader asks the schedulers.
func (p *peers) shareQueues(view *cluster.View) {
	if view.Leader != p.workspace.Member.Name() || p.supervisor.world.waiting == nil ||
		len(p.workspace.Config.Queues) == 0 || p.workspace.Config.Management == nil {
		return
	}
	for _, peer := range view.Members {
		if !peer.Refused && peer.Name != view.Leader {
			p.batchFor(peer.Name).Waiting = p.supervisor.world.waiting
		}
	}
}

// shareMeasurements sends them to the other members, if any policy reads them, since only the leader takes them.
func (p *peers) shareMeasurements(m *metering.Measurements) {
	if !p.workspace.Config.Management.ReadsSensor(policy.MeasuredWatts, policy.MeasuredInlet, policy.OverRedLine) {
		return
	}
	for _, peer := range p.workspace.Member.View().Members {
		if p.canSendTo(peer.Name) {
			p.batchFor(peer.Name).Measurements = m
		}
	}
}

func (p *peers) shareSample(object, sensor string, sample engine.Sample) {
	if member := p.supervisor.engine.DistantReader(object, sensor); member != "" && p.canSendTo(member) {
		readings := p.batchFor(member).Readings
		if readings[object] == nil {
			readings[object] = map[string]engine.Reading{}
		}
		readings[object][sensor] = sample.Reading()
	}
}

func (p *peers) sendBatches(ctx context.Context, background *sync.WaitGroup) {
	if !isActive(p.workspace.Member.View(), p.workspace.Member.Name()) {
		// This member is out of the cluster. Its messages would be out of date by the time that it is back.
		p.supervisor.engine.DropOutgoing()
		for _, box := range p.outboxes {
			box.next = nil
		}
	}
	hasRoom := func(member string) bool {
		box := p.outboxes[member]
		return p.canSendTo(member) && (box == nil || box.next == nil || len(box.next.Envelopes) < maxEnvelopes)
	}
	for member, envelopes := range p.supervisor.engine.Collect(hasRoom) {
		b := p.batchFor(member)
		b.Envelopes = append(b.Envelopes, envelopes...)
	}
	for member, box := range p.outboxes {
		if b := box.next; b != nil && !box.isSending {
			box.next, box.isSending = nil, true
			background.Go(func() { p.sendBatch(ctx, member, box, b) })
		}
	}
}

func (p *peers) canSendTo(member string) bool {
	return member != p.workspace.Member.Name() && isActive(p.workspace.Member.View(), member)
}

// sendBatch saves the managers before it sends. The receiver then finds the senders' state as it was when they sent, and no
// message goes out that depends on a change which the state refused.
func (p *peers) sendBatch(ctx context.Context, member string, box *outbox, b *batch) {
	err := p.supervisor.save(ctx)
	if err == nil {
		err = p.retryDeclined(ctx, func() error {
			_, err := cluster.Call[struct{}](ctx, p.workspace.Member, member, batchMethod, b)
			return err
		})
	}
	p.supervisor.update(func() {
		box.isSending = false
		if err != nil && len(b.Envelopes) > 0 {
			text := fmt.Sprintf("the messages to member %s, %d in all, may be lost: %v", member, len(b.Envelopes), err)
			p.supervisor.decided = append(p.supervisor.decided, engine.Decision{Time: p.workspace.Now(), Manager: b.Envelopes[0].From, Text: text, Fault: true})
		}
	})
}

// receiveBatch delivers another member's batch. It dates the readings by this member's clock, which may differ from the
// sender's.
func (p *peers) receiveBatch(_ context.Context, b batch) (struct{}, error) {
	p.supervisor.update(func() {
		if b.Waiting != nil {
			p.supervisor.world.waiting = b.Waiting
		}
		if b.Measurements != nil {
			p.supervisor.world.measure(b.Measurements)
		}
		for object, readings := range b.Readings {
			for sensor, reading := range readings {
				if p.supervisor.engine.Has(object) && !p.supervisor.engine.Runs(object) {
					p.supervisor.world.samples[sampleKey{object, sensor}] = reading.Sample(p.workspace.Now())
				}
			}
		}
		p.supervisor.engine.Open(p.workspace.Now(), b.Envelopes)
	})
	return struct{}{}, nil
}
