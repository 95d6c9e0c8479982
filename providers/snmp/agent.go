package snmp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gosnmp/gosnmp"
	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/fault"
	"github.com/napctl/napctl/providers"
)

// gatherWindow is how long a read waits for others to share its packet.
const gatherWindow = 10 * time.Millisecond

// agent is one PDU with one login. It serves one caller at a time.
type agent struct {
	agentKey
	reads batch.Batcher[readRequest, gosnmp.SnmpPDU]
	// lock admits one caller. inFlight is shared with the PDU's other logins.
	lock, inFlight *semaphore.Weighted
	chain          chain

	// The fields below are guarded by lock.

	oidsPerPacket int
	// refusal lasts, so that no queued call repeats a refused login.
	refusal error
	// A PDU may ignore writes and still answer reads, so the two are kept apart.
	readOutage, writeOutage outage
}

// outage is the last time that a request got no usable answer.
type outage struct {
	ended time.Time
	err   error
}

// covers reports whether a call was already waiting during the outage, and so has used up its timeout.
func (o outage) covers(arrived time.Time) bool { return arrived.Before(o.ended) }

// isOutage reports whether a failure also applies to the calls that are waiting. A cancellation or a local shortage does not.
func isOutage(ctx context.Context, err error) bool { return ctx.Err() == nil && !fault.IsShortage(err) }

func newAgent(key agentKey, inFlight *semaphore.Weighted) *agent {
	a := &agent{agentKey: key, lock: semaphore.NewWeighted(1), inFlight: inFlight, oidsPerPacket: maxOIDsPerPacket}
	a.chain = chain{semaphore.NewWeighted(1), map[labelledTable]scan{}}
	a.reads.Run, a.reads.Window = a.readAll, gatherWindow
	return a
}

// withLock runs work when the PDU is free.
func (a *agent) withLock(ctx context.Context, work func() error) error {
	return holding(ctx, a.lock, func() error {
		if a.refusal != nil {
			return a.refusal
		}
		err := holding(ctx, a.inFlight, func() error { return providers.WithSocket(ctx, work) })
		if errors.Is(err, providers.ErrRefused) {
			a.refusal = err
		}
		return err
	})
}

// write sets one value. Writes never share a packet: a PDU refuses a packet
// whole, and each outlet must succeed or fail by itself.
func (a *agent) write(ctx context.Context, w write, timeout time.Duration) error {
	arrived := time.Now()
	return a.withLock(ctx, func() error {
		for _, o := range []outage{a.readOutage, a.writeOutage} {
			if o.covers(arrived) {
				return fmt.Errorf("the command was not sent: %w", o.err)
			}
		}
		c := connection{agentKey: a.agentKey, timeout: timeout}
		defer c.close()
		response, err := c.set(ctx, w)
		if err == nil {
			return writeError(w, response)
		}
		if isOutage(ctx, err) {
			a.writeOutage = outage{time.Now(), err}
		}
		if c.mayHaveActed() {
			// The error is quoted and not wrapped, since ErrUnreachable would mean that the command had no effect.
			return fmt.Errorf("%w: %s", providers.ErrUnconfirmed, err.Error())
		}
		return err
	})
}

// writeError never wraps ErrRefused, since a login that may not write can still read.
func writeError(w write, response *gosnmp.SnmpPacket) error {
	switch {
	case response.Error == gosnmp.ResourceUnavailable:
		return fmt.Errorf("it is too busy to set %s: %w", w.oid, providers.ErrTransient)
	case response.Error != gosnmp.NoError:
		return fmt.Errorf("it refused to set %s to %d (%v); check that the login may write, and model and outlet", w.oid, w.value, response.Error)
	case len(response.Variables) != 1 || response.Variables[0].Name != w.oid:
		return fmt.Errorf("%w: the reply is not about %s", providers.ErrUnconfirmed, w.oid)
	case isMissing(response.Variables[0]):
		return noSuchOID(w.oid)
	}
	return nil
}

// holding runs work in one of a semaphore's slots. Callers get their slots in order of arrival.
func holding(ctx context.Context, slots *semaphore.Weighted, work func() error) error {
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	return work()
}
