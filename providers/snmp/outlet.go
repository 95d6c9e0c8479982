package snmp

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/providers"
)

// outlet is where one outlet is read and switched. Its OIDs start with a dot.
type outlet struct {
	stateOID          string
	stateOn, stateOff int
	// otherStates explains values that are neither on nor off.
	otherStates map[int]string
	on, off     write
	meter       meter
	// stateShift and controlShift are added to the outlet's number to give its row.
	stateShift, controlShift int
	// nameOID, if set, has the name that the PDU's administrator gave the outlet.
	nameOID string
	// rows is set if the row has to be looked up. The OIDs are then those of columns.
	rows rows
}

type write struct {
	oid   string
	value int
}

// at returns the outlet in one row of these columns. suffix is given how far the column's rows are shifted.
func (o outlet) at(suffix func(shift int) string) outlet {
	if o.nameOID != "" {
		o.nameOID += suffix(o.stateShift)
	}
	o.stateOID += suffix(o.stateShift)
	o.on.oid += suffix(o.controlShift)
	o.off.oid += suffix(o.controlShift)
	o.meter = o.meter.at(suffix(o.stateShift))
	return o
}

// name depends only on the OID that is switched, so an outlet has the same one
// through a model and through custom OIDs.
func (o outlet) name() string {
	if want := o.rows.want; want.pdu > 1 {
		return fmt.Sprintf("apc outlet %d.%d", want.pdu, want.outlet)
	} else if want.outlet > 0 {
		return fmt.Sprintf("apc outlet %d", want.outlet)
	}
	for _, m := range models {
		for _, column := range []string{m.columns.off.oid, m.columns.on.oid} {
			if row, ok := strings.CutPrefix(o.off.oid, column+"."); ok && m.numbering != "" {
				return m.numbering + " outlet " + row
			}
		}
	}
	return "OID " + o.off.oid
}

// state interprets the value that the PDU gave for stateOID.
func (o outlet) state(variable gosnmp.SnmpPDU) (providers.State, error) {
	if text, isText := variable.Value.([]byte); variable.Value == nil || isText && len(bytes.TrimSpace(text)) == 0 {
		return providers.Unknown, fmt.Errorf("the state at %s is blank; check the outlet on the PDU itself", o.stateOID)
	}
	// Any other type would convert to 0, which is off on several models.
	if variable.Type != gosnmp.Integer && variable.Type != gosnmp.Gauge32 {
		return providers.Unknown, fmt.Errorf("the state at %s has the type %v, and is not a number; check model or state_oid", o.stateOID, variable.Type)
	}
	value := int(gosnmp.ToBigInt(variable.Value).Int64())
	switch value {
	case o.stateOn:
		return providers.On, nil
	case o.stateOff:
		return providers.Off, nil
	}
	if meaning, ok := o.otherStates[value]; ok {
		return providers.Unknown, fmt.Errorf("the state is %d (%s), which is neither on nor off; check the outlet if this lasts", value, meaning)
	}
	return providers.Unknown, fmt.Errorf("the state at %s is %d, which is neither on (%d) nor off (%d); check the outlet, and model or state_on and state_off",
		o.stateOID, value, o.stateOn, o.stateOff)
}

func isMissing(variable gosnmp.SnmpPDU) bool {
	return variable.Type == gosnmp.NoSuchObject || variable.Type == gosnmp.NoSuchInstance || variable.Type == gosnmp.EndOfMibView
}

func noSuchOID(oid string) error {
	return fmt.Errorf("%w: the PDU has no %s; check model and outlet, and that the login may see it", providers.ErrNoTarget, oid)
}
