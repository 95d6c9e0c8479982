package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
)

// batch is the messages and readings that one member sends to the managers of another member.
type batch struct {
	// Waiting is the leader's last reading of the queues.
	Waiting map[string][]time.Time `json:"waiting,omitzero"`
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

// batchFor returns the batch that is being filled for a member. The caller holds mu, here and in the three methods below.
func (s *Supervisor) batchFor(member string) *batch {
	if s.outboxes[member] == nil {
		s.outboxes[member] = &outbox{}
	}
	box := s.outboxes[member]
	if box.next == nil {
		box.next = &batch{Readings: map[string]map[string]engine.Reading{}}
	}
	return box.next
}

// shareQueues sends the leader's reading of the queues to the other members, since only the leader asks the schedulers.
func (s *Supervisor) shareQueues(view *cluster.View) {
	if view.Leader != s.workspace.Member.Name() || s.world.waiting == nil || len(s.workspace.Config.Queues) == 0 || s.workspace.Config.Management == nil {
		return
	}
	for _, peer := range view.Members {
		if !peer.Refused && peer.Name != view.Leader {
			s.batchFor(peer.Name).Waiting = s.world.waiting
		}
	}
}

func (s *Supervisor) shareSample(object, sensor string, sample engine.Sample) {
	if member := s.engine.DistantReader(object, sensor); member != "" && s.canSendTo(member) {
		readings := s.batchFor(member).Readings
		if readings[object] == nil {
			readings[object] = map[string]engine.Reading{}
		}
		readings[object][sensor] = sample.Reading()
	}
}

func (s *Supervisor) sendBatches(ctx context.Context, background *sync.WaitGroup) {
	if !isActive(s.workspace.Member.View(), s.workspace.Member.Name()) {
		// This member is out of the cluster. Its messages would be out of date by the time that it is back.
		s.engine.DropOutgoing()
		for _, box := range s.outboxes {
			box.next = nil
		}
	}
	hasRoom := func(member string) bool {
		box := s.outboxes[member]
		return s.canSendTo(member) && (box == nil || box.next == nil || len(box.next.Envelopes) < maxEnvelopes)
	}
	for member, envelopes := range s.engine.Collect(hasRoom) {
		b := s.batchFor(member)
		b.Envelopes = append(b.Envelopes, envelopes...)
	}
	for member, box := range s.outboxes {
		if b := box.next; b != nil && !box.isSending {
			box.next, box.isSending = nil, true
			background.Go(func() { s.sendBatch(ctx, member, box, b) })
		}
	}
}

func (s *Supervisor) canSendTo(member string) bool {
	return member != s.workspace.Member.Name() && isActive(s.workspace.Member.View(), member)
}

// sendBatch saves the managers before it sends. The receiver then finds the senders' state as it was when they sent, and no
// message goes out that depends on a change which the state refused.
func (s *Supervisor) sendBatch(ctx context.Context, member string, box *outbox, b *batch) {
	err := s.save(ctx)
	if err == nil {
		err = s.retryDeclined(ctx, func() error {
			_, err := cluster.Call[struct{}](ctx, s.workspace.Member, member, batchMethod, b)
			return err
		})
	}
	s.update(func() {
		box.isSending = false
		if err != nil && len(b.Envelopes) > 0 {
			text := fmt.Sprintf("the messages to member %s, %d in all, may be lost: %v", member, len(b.Envelopes), err)
			s.decided = append(s.decided, engine.Decision{Time: s.workspace.Now(), Manager: b.Envelopes[0].From, Text: text, Fault: true})
		}
	})
}

// receiveBatch delivers another member's batch. It dates the readings by this member's clock, which may differ from the
// sender's.
func (s *Supervisor) receiveBatch(_ context.Context, b batch) (struct{}, error) {
	s.update(func() {
		if b.Waiting != nil {
			s.world.waiting = b.Waiting
		}
		for object, readings := range b.Readings {
			for sensor, reading := range readings {
				if s.engine.Has(object) && !s.engine.Runs(object) {
					s.world.samples[sampleKey{object, sensor}] = reading.Sample(s.workspace.Now())
				}
			}
		}
		s.engine.Open(s.workspace.Now(), b.Envelopes)
	})
	return struct{}{}, nil
}
