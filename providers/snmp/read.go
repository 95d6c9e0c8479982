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
	"github.com/napctl/napctl/providers"
)

// maxOIDsPerPacket keeps a reply about any model near the 484 bytes that every
// agent must handle.
const maxOIDsPerPacket = 16

// reading is a wish for the value of one OID.
type reading struct {
	oid     string
	timeout time.Duration
	arrived time.Time
}

func (a *agent) read(ctx context.Context, oid string, timeout time.Duration) (gosnmp.SnmpPDU, error) {
	return a.reads.Do(ctx, reading{oid, timeout, time.Now()})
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

// survey is a batch of readings on its way to their results.
type survey struct {
	readings []reading
	results  []batch.Result[gosnmp.SnmpPDU]
	// pending holds the positions that have no result yet.
	pending []int
}

func (a *agent) readAll(ctx context.Context, readings []reading) []batch.Result[gosnmp.SnmpPDU] {
	s := survey{readings: readings, results: make([]batch.Result[gosnmp.SnmpPDU], len(readings))}
	for i := range readings {
		s.pending = append(s.pending, i)
	}
	err := a.inTurn(ctx, func() error { return a.ask(ctx, &s) })
	for _, i := range s.pending {
		s.results[i].Err = err
	}
	return s.results
}

// ask sends packets until nothing is pending, or one comes to nothing.
func (a *agent) ask(ctx context.Context, s *survey) error {
	s.pending = slices.DeleteFunc(s.pending, func(i int) bool {
		if a.readOutage.covers(s.readings[i].arrived) {
			s.results[i].Err = a.readOutage.err
		}
		return s.results[i].Err != nil
	})
	c := connection{agentKey: a.agentKey}
	defer c.close()
	for _, r := range s.readings {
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
			s.settle(oids, response.Variables)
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

func (s *survey) nextOIDs(most int) []string {
	oids := make([]string, min(most, len(s.pending)))
	for n := range oids {
		oids[n] = s.readings[s.pending[n]].oid
	}
	return oids
}

// settle gives the first pending readings their values. They are matched by OID,
// so that a reply out of order cannot give one outlet another's state.
func (s *survey) settle(oids []string, variables []gosnmp.SnmpPDU) {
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

// fail ends the nth pending reading.
func (s *survey) fail(n int, status gosnmp.SNMPError) {
	i := s.pending[n]
	oid := s.readings[i].oid
	if status == gosnmp.NoSuchName {
		s.results[i].Err = noSuchOID(oid)
	} else {
		s.results[i].Err = fmt.Errorf("it could not read %s (%v); check the outlet on the PDU itself", oid, status)
	}
	s.pending = slices.Delete(s.pending, n, n+1)
}
