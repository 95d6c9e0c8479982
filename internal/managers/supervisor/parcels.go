package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
)

// batch is what one member has for the managers of another.
type batch struct {
	// Waiting is the leader's last reading of the queues.
	Waiting map[string][]time.Time `json:"waiting,omitzero"`
	// Readings is by object and sensor, for parents to read.
	Readings  map[string]map[string]engine.Reading `json:"readings,omitempty"`
	Envelopes []engine.Envelope                    `json:"envelopes,omitempty"`
}

// outbox has one parcel under way at a time, which keeps the order.
type outbox struct {
	next      *batch
	isSending bool
}

// maxEnvelopes leaves the messages for a member that is slow with the Engine, which bounds them.
const maxEnvelopes = 100_000

// batchFor returns the one that is being filled. The caller holds mu, here and in the three methods below.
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

// shareQueues is the leader's, since no other member asks the schedulers.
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
		// They would be out of date by the time that it is back.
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
		p := s.batchFor(member)
		p.Envelopes = append(p.Envelopes, envelopes...)
	}
	for member, box := range s.outboxes {
		if p := box.next; p != nil && !box.isSending {
			box.next, box.isSending = nil, true
			background.Go(func() { s.sendBatch(ctx, member, box, p) })
		}
	}
}

func (s *Supervisor) canSendTo(member string) bool {
	return member != s.workspace.Member.Name() && isActive(s.workspace.Member.View(), member)
}

// sendBatch stores first, so that the receiver finds the senders as they were, and nothing is sent that rests on a change which was refused.
func (s *Supervisor) sendBatch(ctx context.Context, member string, box *outbox, p *batch) {
	err := s.save(ctx)
	if err == nil {
		err = s.retryDeclined(ctx, func() error {
			_, err := cluster.Call[struct{}](ctx, s.workspace.Member, member, batchMethod, p)
			return err
		})
	}
	s.update(func() {
		box.isSending = false
		if err != nil && len(p.Envelopes) > 0 {
			text := fmt.Sprintf("the messages to member %s, %d in all, may be lost: %v", member, len(p.Envelopes), err)
			s.decided = append(s.decided, engine.Decision{Time: s.workspace.Now(), Manager: p.Envelopes[0].From, Text: text, Fault: true})
		}
	})
}

// receiveBatch dates the readings by this member's clock, which may not be the sender's.
func (s *Supervisor) receiveBatch(_ context.Context, p batch) (struct{}, error) {
	s.update(func() {
		if p.Waiting != nil {
			s.world.waiting = p.Waiting
		}
		for object, readings := range p.Readings {
			for sensor, reading := range readings {
				if s.engine.Has(object) && !s.engine.Runs(object) {
					s.world.samples[sampleKey{object, sensor}] = reading.Sample(s.workspace.Now())
				}
			}
		}
		s.engine.Open(s.workspace.Now(), p.Envelopes)
	})
	return struct{}{}, nil
}
