package snmp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

const sysDescr, sysObjectID, sysName = ".1.3.6.1.2.1.1.1.0", ".1.3.6.1.2.1.1.2.0", ".1.3.6.1.2.1.1.5.0"

// Inspect cannot tell whether the login may write, since only a write would show that.
func (p *provider) Inspect(ctx context.Context, device fleet.Device) (found providers.Inspection, err error) {
	err = p.withAgent(device, func(a *agent, t target) error {
		system, err := a.readOptional(ctx, t.timeout, sysDescr, sysObjectID, sysName)
		if err != nil {
			return err
		}
		found.Add("model and firmware", textOf(system[0]))
		found.Add("object ID", textOf(system[1]))
		found.Add("name", textOf(system[2]))
		err = a.describeOutlet(ctx, t, device, &found)
		if errors.Is(err, providers.ErrNoTarget) {
			found.Add("models of this maker", strings.Join(modelsOf(textOf(system[1])), ", "))
		}
		return err
	})
	return found, err
}

func (a *agent) describeOutlet(ctx context.Context, t target, device fleet.Device, found *providers.Inspection) error {
	o, err := a.locate(ctx, t, t.outlet.rows.state)
	if err == nil {
		_, err = a.read(ctx, o.stateOID, t.timeout)
	}
	if err != nil {
		return err
	}
	found.Add("state OID", o.stateOID)
	if o.nameOID != "" {
		name, _ := a.read(ctx, o.nameOID, t.timeout) // It is only a help in recognising the outlet.
		found.Add("outlet's name", textOf(name))
	}
	if table := t.outlet.rows.state; table != "" && t.outlet.rows.want.pdu == 0 {
		if got, _ := a.labelAt(ctx, table, t.outlet.rows.want.outlet, t.timeout); got != (label{}) && got.outlet != t.outlet.rows.want.outlet {
			found.Warnf("outlet = %d is a row of the table, and means another outlet once a PDU leaves the chain; write pdu = %d and outlet = %d",
				t.outlet.rows.want.outlet, got.pdu, got.outlet)
		}
	}
	if o, err = a.locate(ctx, t, t.outlet.rows.control); err != nil || len(device.Operations) == 0 {
		return err
	}
	found.Add("commands", fmt.Sprintf("%s = %d for on, %s = %d for off (not tried)", o.on.oid, o.on.value, o.off.oid, o.off.value))
	if _, err = a.read(ctx, o.off.oid, t.timeout); errors.Is(err, providers.ErrNoTarget) {
		found.Warnf("a start or a stop may fail, since the PDU shows no %s; check that the outlet is a switched one, and that the login may see it", o.off.oid)
		return nil
	}
	return err
}

func textOf(variable gosnmp.SnmpPDU) string {
	if octets, isText := variable.Value.([]byte); isText {
		return strings.Join(strings.Fields(string(octets)), " ")
	}
	text, _ := variable.Value.(string)
	return text
}

// modelsOf returns the models whose OIDs lie under the same enterprise as a device's sysObjectID.
func modelsOf(objectID string) (names []string) {
	rest, isEnterprise := strings.CutPrefix(objectID, enterprises)
	maker, _, _ := strings.Cut(rest, ".")
	for _, m := range models {
		if isEnterprise && strings.HasPrefix(m.columns.stateOID, enterprises+maker+".") {
			names = append(names, m.name)
		}
	}
	return names
}
