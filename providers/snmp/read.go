package snmp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gosnmp/gosnmp"
	"golang.org/x/sync/errgroup"

	"github.com/napctl/napctl/internal/util/batch"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/providers"
)

// maxOIDsPerPacket keeps a reply about any model near the 484 bytes that every
// agent must handle.
const maxOIDsPerPacket = 16

// readRequest is one caller's request for the value of one OID.
type readRequest struct {
	oid     string
	timeout time.Duration
	arrived time.Time
}

func (a *agent) read(ctx context.Context, oid string, timeout time.Duration) (gosnmp.SnmpPDU, error) {
	return a.reads.Do(ctx, readRequest{oid, timeout, time.Now()})
}

// readOptional reads OIDs together, and leaves the value of one that the PDU lacks empty.
func (a *agent) readOptional(ctx context.Context, timeout time.Duration, oids ...string) ([]gosnmp.SnmpPDU, error) {
	values := make([]gosnmp.SnmpPDU, len(oids))
	var reads errgroup.Group
	for i, oid := range oids {
		reads.Go(func() (err error) {
			if values[i], err = a.read(ctx, oid, timeout); errors.Is(err, providers.ErrNoTarget) {
				return nil
			}
			return err
		})
	}
	return values, reads.Wait()
}

// readBatch is a batch of read requests and their results.
type readBatch struct {
	requests []readRequest
	results  []batch.Result[gosnmp.SnmpPDU]
	// pending holds the positions that have no result yet.
	pending []int
}

func (a *agent) readAll(ctx context.Context, requests []readRequest) []batch.Result[gosnmp.SnmpPDU] {
	s := readBatch{requests: requests, results: make([]batch.Result[gosnmp.SnmpPDU], len(requests))}
	for i := range requests {
		s.pending = append(s.pending, i)
	}
	err := a.withLock(ctx, func() error { return a.sendReads(ctx, &s) })
	for _, i := range s.pending {
		s.results[i].Err = err
	}
	return s.results
}

// sendReads sends packets until no request is pending, or a packet gets no usable answer.
func (a *agent) sendReads(ctx context.Context, s *readBatch) error {
	s.pending = slices.DeleteFunc(s.pending, func(i int) bool {
		if a.readOutage.covers(s.requests[i].arrived) {
			s.results[i].Err = a.readOutage.err
		}
		return s.results[i].Err != nil
	})
	c := connection{agentKey: a.agentKey}
	defer c.close()
	for _, r := range s.requests {
		c.timeout = max(c.timeout, r.timeout)
	}
	for size := a.oidsPerPacket; len(s.pending) > 0; {
		oids := s.nextOIDs(size)
		response, err := c.get(ctx, oids)
		if err != nil {
			if isOutage(ctx, err) {
				a.readOutage = outage{time.Now(), err}
			}
			return err
		}
		// An error voids the whole packet, and may name one OID, counting from 1.
		blamed := int(response.ErrorIndex) - 1
		switch {
		case response.Error == gosnmp.AuthorizationError:
			return fmt.Errorf("%w: it may not read; check its access rights on the PDU, and security_level", providers.ErrRefused)
		case response.Error == gosnmp.NoError:
			s.record(oids, response.Variables)
			size = a.oidsPerPacket
		case len(oids) == 1:
			s.fail(0, response.Error)
		case response.Error == gosnmp.TooBig:
			size = (len(oids) + 1) / 2
			a.oidsPerPacket = size
		case blamed >= 0 && blamed < len(oids):
			s.fail(blamed, response.Error)
		default:
			size = (len(oids) + 1) / 2
		}
	}
	return nil
}

func (s *readBatch) nextOIDs(most int) []string {
	return collect.Map(s.pending[:min(most, len(s.pending))], func(i int) string { return s.requests[i].oid })
}

// record stores the values of the first pending requests. Values are matched by OID, so that a reply in another order cannot give
// one outlet the state of another.
func (s *readBatch) record(oids []string, variables []gosnmp.SnmpPDU) {
	for n, oid := range oids {
		i := s.pending[n]
		found := slices.IndexFunc(variables, func(v gosnmp.SnmpPDU) bool { return v.Name == oid })
		if found < 0 {
			s.results[i].Err = fmt.Errorf("the reply left out %s; check the outlet on the PDU itself", oid)
			continue
		}
		s.results[i].Value = variables[found]
		if isMissing(variables[found]) {
			s.results[i].Err = noSuchOID(oid)
		}
	}
	s.pending = s.pending[len(oids):]
}

// fail gives the nth pending request an error.
func (s *readBatch) fail(n int, status gosnmp.SNMPError) {
	i := s.pending[n]
	oid := s.requests[i].oid
	if status == gosnmp.NoSuchName {
		s.results[i].Err = noSuchOID(oid)
	} else {
		s.results[i].Err = fmt.Errorf("it could not read %s (%v); check the outlet on the PDU itself", oid, status)
	}
	s.pending = slices.Delete(s.pending, n, n+1)
}
