package snmp

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/providers"
)

const (
	defaultPort    = 161
	defaultTimeout = 3 * time.Second
	// SNMP allows 128 numbers in an OID, and the outlet may be one more.
	maxOIDLength = 127
)

var customAttributes = []string{"state_oid", "state_on", "state_off", "control_oid", "control_on", "control_off"}

func attributes() []fleet.Attribute {
	all := []fleet.Attribute{{Name: "address", Type: fleet.TypeText, Required: true}}
	add := func(attributeType fleet.AttributeType, names ...string) {
		for _, name := range names {
			all = append(all, fleet.Attribute{Name: name, Type: attributeType})
		}
	}
	add(fleet.TypeDuration, "timeout")
	all = append(all, LoginAttributes()...)
	add(fleet.TypeText, "model", "state_oid", "control_oid", "watts_oid")
	add(fleet.TypeInt, "outlet", "state_on", "state_off", "control_on", "control_off")
	add(fleet.TypeInt, indexAttributes...)
	return all
}

// target is an outlet and the way to it.
type target struct {
	endpoint providers.Endpoint
	login    login
	outlet   outlet
	timeout  time.Duration
}

func (t target) identity() string {
	context := phrase.If(t.login.contextName != "", fmt.Sprintf(" context %q", t.login.contextName))
	return t.endpoint.Identity() + context + " " + t.outlet.name()
}

func describe(settings fleet.Settings) (fleet.DeviceInfo, error) {
	t, err := parseTarget(settings)
	if err != nil {
		return fleet.DeviceInfo{}, err
	}
	return fleet.DeviceInfo{
		Identity:   t.identity(),
		Host:       t.endpoint.IdentityHost(),
		Account:    t.endpoint.Identity(),
		Operations: []fleet.Operation{fleet.PowerOn, fleet.Cut},
		Idempotent: true,
	}, nil
}

// parser adds what only SNMP reads.
type parser struct{ providers.SettingsParser }

func parseTarget(settings fleet.Settings) (target, error) {
	p := parser{providers.SettingsParser{Settings: settings}}
	address, _ := p.Endpoint("address", defaultPort)
	t := target{endpoint: address, timeout: p.Duration("timeout", defaultTimeout), login: p.login()}
	switch {
	case p.Has("model"):
		t.outlet = p.modelOutlet()
	case slices.ContainsFunc(customAttributes, p.Has):
		t.outlet = p.customOutlet()
	default:
		p.Reject("model", "must be set to one of "+modelNames()+"; for any other PDU set "+strings.Join(customAttributes, ", "))
	}
	return t, p.Err()
}

func modelNames() string {
	return strings.Join(collect.Map(models, func(m model) string { return m.name }), ", ")
}

func (p *parser) modelOutlet() outlet {
	p.forbid(append([]string{"watts_oid"}, customAttributes...), "cannot be set together with model: keep one or the other, in the provider block too")
	i := slices.IndexFunc(models, func(m model) bool { return strings.EqualFold(m.name, p.Get("model").Text) })
	if i < 0 {
		p.Reject("model", "must be one of "+modelNames())
		return outlet{}
	}
	m, suffix, unused := models[i], "", slices.Clone(indexAttributes)
	for _, index := range m.indexes {
		unused = slices.DeleteFunc(unused, func(name string) bool { return name == index.attribute })
		value := index.first
		if p.Has(index.attribute) {
			value = p.integer(index.attribute, index.first)
		}
		suffix += "." + strconv.Itoa(value)
	}
	o := m.columns
	if o.rows.state != "" {
		unused = slices.DeleteFunc(unused, func(name string) bool { return name == "pdu" })
	}
	// Ignoring one would switch an outlet of the first unit in place of the one meant.
	p.forbid(unused, fmt.Sprintf("does not apply to the model %q: remove it, or check model", m.name))
	// Outlet 0 means every outlet to some PDUs.
	number := p.integer("outlet", 1)
	if o.rows.state == "" {
		return o.at(func(shift int) string { return suffix + "." + strconv.Itoa(number+shift) + m.tail })
	}
	o.rows.want.outlet = number
	if p.Has("pdu") {
		o.rows.want.pdu = p.integer("pdu", 1)
	}
	return o
}

func (p *parser) customOutlet() outlet {
	p.forbid(indexAttributes, "applies only to a model: write it into state_oid and control_oid")
	control := p.oid("control_oid")
	o := outlet{stateOID: p.oid("state_oid"), on: write{oid: control}, off: write{oid: control}}
	o.stateOn, o.stateOff = p.onAndOff("state_on", "state_off")
	o.on.value, o.off.value = p.onAndOff("control_on", "control_off")
	if p.Has("watts_oid") {
		o.meter.wattsOID = p.oid("watts_oid")
	}
	if p.Has("outlet") {
		suffix := "." + strconv.Itoa(p.integer("outlet", 0))
		return o.at(func(int) string { return suffix })
	}
	return o
}

func (p *parser) forbid(attributes []string, problem string) {
	for _, attribute := range attributes {
		if p.Has(attribute) {
			p.Reject(attribute, problem)
		}
	}
}

// integer reads a required number that fits SNMP's 32 bits.
func (p *parser) integer(attribute string, least int) int {
	value := p.Get(attribute).Int
	switch {
	case !p.Has(attribute):
		p.Reject(attribute, "must be set")
	case value < least:
		p.Reject(attribute, fmt.Sprintf("must be at least %d", least))
	case value > math.MaxInt32:
		p.Reject(attribute, fmt.Sprintf("must be at most %d", math.MaxInt32))
	}
	return value
}

// onAndOff has no defaults, because vendors agree on none.
func (p *parser) onAndOff(onAttribute, offAttribute string) (on, off int) {
	on, off = p.integer(onAttribute, math.MinInt32), p.integer(offAttribute, math.MinInt32)
	if on == off && p.Has(onAttribute) && p.Has(offAttribute) {
		p.Reject(offAttribute, "must differ from "+onAttribute)
	}
	return on, off
}

// oid reads a required OID, and spells it as replies do.
func (p *parser) oid(attribute string) string {
	parts := strings.Split(strings.TrimPrefix(strings.TrimSpace(p.Get(attribute).Text), "."), ".")
	valid := len(parts) > 2 && len(parts) <= maxOIDLength
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		// The first two numbers share a byte on the wire.
		valid = valid && err == nil && (i != 0 || n <= 2) && (i != 1 || n < 40)
		parts[i] = strconv.FormatUint(n, 10)
	}
	if !valid {
		p.Reject(attribute, `must be an OID in numbers, such as ".1.3.6.1.4.1.318.1.1.4.4.2.1.3"; "snmptranslate -On" turns a name into one`)
	}
	return "." + strings.Join(parts, ".")
}
