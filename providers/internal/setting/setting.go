// Package setting reads a power block's attributes and collects every fault in
// them, so that the configuration can report them all at once.
package setting

import (
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers/internal/endpoint"
)

// Parser reads one block. What it returns after a fault is of no use.
type Parser struct {
	fleet.Settings
	faults []error
}

// Fault records a problem, which is a clause that quotes no secret.
func (p *Parser) Fault(attribute, problem string) {
	p.faults = append(p.faults, &fleet.SettingError{Attribute: attribute, Problem: problem})
}

// Err returns the faults as fleet.ProviderKind's Describe does, or nil.
func (p *Parser) Err() error { return errors.Join(p.faults...) }

// Endpoint reads a host or host:port. It reports whether the attribute is one.
func (p *Parser) Endpoint(attribute string, defaultPort uint16) (endpoint.Endpoint, bool) {
	e, err := endpoint.Parse(p.Get(attribute).Text, defaultPort)
	if err != nil {
		p.Fault(attribute, err.Error())
	}
	return e, err == nil
}

// Duration reads one that must be longer than zero, or else returns unset.
func (p *Parser) Duration(attribute string, unset time.Duration) time.Duration {
	if !p.Has(attribute) {
		return unset
	}
	d := p.Get(attribute).Duration
	if d <= 0 {
		p.Fault(attribute, `must be longer than zero, such as "30s"`)
	}
	return d
}
