package providers

import (
	"errors"
	"time"

	"github.com/napctl/napctl/fleet"
)

// SettingsParser reads the attributes of one power block. It collects every invalid attribute,
// so that napctl can report them all at once. Use the values that it returns only if Err is nil.
type SettingsParser struct {
	fleet.Settings
	errs []error
}

// Reject records that an attribute is invalid. The problem follows the attribute's name in the
// message, as in Reject("outlet", "must be at least 1"). It must not quote a secret.
func (p *SettingsParser) Reject(attribute, problem string) {
	p.errs = append(p.errs, &fleet.SettingError{Attribute: attribute, Problem: problem})
}

// Err returns the error for a kind's Describe to return, or nil if nothing was rejected.
func (p *SettingsParser) Err() error { return errors.Join(p.errs...) }

// Endpoint reads a text attribute with [ParseEndpoint], and reports whether the attribute is valid.
func (p *SettingsParser) Endpoint(attribute string, defaultPort uint16) (Endpoint, bool) {
	e, err := ParseEndpoint(p.Get(attribute).Text, defaultPort)
	if err != nil {
		p.Reject(attribute, err.Error())
	}
	return e, err == nil
}

// Duration reads a duration, such as a timeout, that must be longer than zero.
// It returns byDefault if the attribute is not set.
func (p *SettingsParser) Duration(attribute string, byDefault time.Duration) time.Duration {
	if !p.Has(attribute) {
		return byDefault
	}
	d := p.Get(attribute).Duration
	if d <= 0 {
		p.Reject(attribute, `must be longer than zero, such as "30s"`)
	}
	return d
}
