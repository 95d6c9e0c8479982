package supervisor

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/napctl/napctl/internal/ha/cluster"
	"github.com/napctl/napctl/internal/managers/engine"
)

// parcel is what one member has for the managers of another.
type parcel struct {
	// Waiting is the leader's last reading of the queues.
	Waiting map[string][]time.Time `json:"waiting,omitzero"`
	// Readings is by object and sensor, for parents to read.
	Readings  map[string]map[string]engine.Reading `json:"readings,omitempty"`
	Envelopes []engine.Envelope                    `json:"envelopes,omitempty"`
}

// outbox has one parcel under way at a time, which keeps the order.
type outbox struct {
	next      *parcel
	isSending bool
}

// maxEnvelopes leaves the messages for a member that is slow with the Engine, which bounds them.
const maxEnvelopes = 100_000

// parcelFor returns the one that is being filled. The caller holds mu, here and in the three methods below.
func (s *Supervisor) parcelFor(member string) *parcel {
	if s.outboxes[member] == nil {
		s.outboxes[member] = &outbox{}
	}
	box := s.outboxes[member]
	if box.next == nil {
		box.next = &parcel{Readings: map[string]map[string]engine.Reading{}}
	}
	return box.next
}

// shareQueues is the leader's, since no other member asks the schedulers.
func (s *Supervisor) shareQueues(view *cluster.View) {
	if view.Leader != s.site.Member.Name() || s.world.waiting == nil || len(s.site.Config.Queues) == 0 || s.site.Config.Management == nil {
		return
	}
	for _, peer := range view.Members {
		if !peer.Refused && peer.Name != view.Leader {
			s.parcelFor(peer.Name).Waiting = s.world.waiting
		}
	}
}

func (s *Supervisor) shareSample(object, sensor string, sample engine.Sample) {
	if member := s.engine.DistantReader(object, sensor); member != "" && s.canSendTo(member) {
		readings := s.parcelFor(member).Readings
		if readings[object] == nil {
			readings[object] = map[string]engine.Reading{}
		}
		readings[object][sensor] = sample.Reading()
	}
}

func (s *Supervisor) dispatch(ctx context.Context, background *sync.WaitGroup) {
	if !isAtWork(s.site.Member.View(), s.site.Member.Name()) {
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
		p := s.parcelFor(member)
		p.Envelopes = append(p.Envelopes, envelopes...)
	}
	for member, box := range s.outboxes {
		if p := box.next; p != nil && !box.isSending {
			box.next, box.isSending = nil, true
			background.Go(func() { s.send(ctx, member, box, p) })
		}
	}
}

func (s *Supervisor) canSendTo(member string) bool {
	return member != s.site.Member.Name() && isAtWork(s.site.Member.View(), member)
}

// send stores first, so that the receiver finds the senders as they were, and nothing is sent that rests on a change which was refused.
func (s *Supervisor) send(ctx context.Context, member string, box *outbox, p *parcel) {
	err := s.save(ctx)
	if err == nil {
		err = s.insist(ctx, func() error {
			_, err := cluster.Call[struct{}](ctx, s.site.Member, member, parcelMethod, p)
			return err
		})
	}
	s.with(func() {
		box.isSending = false
		if err != nil && len(p.Envelopes) > 0 {
			text := fmt.Sprintf("the messages to member %s, %d in all, may be lost: %v", member, len(p.Envelopes), err)
			s.decided = append(s.decided, engine.Decision{Time: s.site.Now(), Manager: p.Envelopes[0].From, Text: text, Fault: true})
		}
	})
}

// unpack dates the readings by this member's clock, which may not be the sender's.
func (s *Supervisor) unpack(_ context.Context, p parcel) (struct{}, error) {
	s.with(func() {
		if p.Waiting != nil {
			s.world.waiting = p.Waiting
		}
		for object, readings := range p.Readings {
			for sensor, reading := range readings {
				if s.engine.Has(object) && !s.engine.Runs(object) {
					s.world.samples[sampleKey{object, sensor}] = reading.Sample(s.site.Now())
				}
			}
		}
		s.engine.Open(s.site.Now(), p.Envelopes)
	})
	return struct{}{}, nil
}
