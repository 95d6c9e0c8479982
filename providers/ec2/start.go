package ec2

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/napctl/napctl/fleet"
)

// staleFor is how long after a start EC2 may go on describing an instance as it was before.
const staleFor = 15 * time.Second

// startWatch follows the starts that EC2 has accepted. EC2 tells of a later failure,
// such as a KMS key that cannot be used, only by describing the instance as stopped again.
type startWatch struct {
	mu sync.Mutex
	// starts is keyed by instance ID.
	starts map[string]*acceptedStart
}

type acceptedStart struct {
	at           time.Time
	reasonBefore string
	wasPending   bool
	failure      string
}

func (w *startWatch) begin(before instance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.starts[before.id] = &acceptedStart{at: time.Now(), reasonBefore: before.reason}
}

func (w *startWatch) forget(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.starts, id)
}

// observe must be given each description of an instance, so that it notices a start that has failed.
func (w *startWatch) observe(i instance) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch s := w.starts[i.id]; {
	case s == nil:
	case i.status == types.InstanceStateNameRunning:
		delete(w.starts, i.id)
	case i.status != types.InstanceStateNameStopped:
		s.wasPending = true
	case i.reason == "":
	case i.reason != s.reasonBefore, !isOrdinaryStop(i.reason) && (s.wasPending || time.Since(s.at) > staleFor):
		s.failure = oneLine(i.reason)
	}
}

func isOrdinaryStop(reason string) bool {
	return strings.HasPrefix(reason, "Client.UserInitiated") || strings.HasPrefix(reason, "Client.InstanceInitiated")
}

// StartFailure returns EC2's state reason for an instance that stopped again after a start.
func (p *provider) StartFailure(_ context.Context, device fleet.Device) string {
	w, id := &p.starts, device.Settings.Get("instance_id").Text
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.starts[id]
	if s == nil || s.failure == "" {
		return ""
	}
	delete(w.starts, id)
	return s.failure + kmsAdvice(s.failure)
}

// kmsAdvice returns advice for a state reason that may be about KMS. For an
// encrypted volume, EC2 may say only Client.InternalError.
func kmsAdvice(reason string) string {
	if strings.Contains(reason, "KMS") || strings.HasPrefix(reason, "Client.InternalError") {
		return "; if a volume is encrypted, check that its KMS key is enabled, and that napctl's role has kms:CreateGrant on it"
	}
	return ""
}
