package snmp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/gosnmp/gosnmp"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// No outlet delivers this much. Firmware gives such numbers, or -1, for "no reading".
const implausibleWatts = 65535

// meter is where an outlet's draw is read. The zero value is none.
type meter struct {
	wattsOID string
	// sensor, if set, follows the outlet's number in a table with a row for each
	// sensor. Such a table also says whether the value is available, and how many
	// of its digits are decimals.
	sensor, availableOID, digitsOID string
}

// oids returns the value's OID, and then those that qualify it.
func (m meter) oids() []string {
	switch {
	case m.wattsOID == "":
		return nil
	case m.sensor == "":
		return []string{m.wattsOID}
	}
	return []string{m.wattsOID + m.sensor, m.digitsOID + m.sensor, m.availableOID + m.sensor}
}

// at returns the meter in one row of these columns.
func (m meter) at(suffix string) meter {
	if m.wattsOID != "" {
		m.wattsOID += suffix
		m.availableOID += suffix
		m.digitsOID += suffix
	}
	return m
}

// draw interprets the values of oids.
func (m meter) draw(values []gosnmp.SnmpPDU) *fleet.Milliwatts {
	watts, ok := number(values[0])
	if m.sensor != "" {
		const truthValueTrue, maxDigits = 1, 9
		digits, scaled := number(values[1])
		available, told := number(values[2])
		ok = ok && scaled && digits <= maxDigits && (!told || available == truthValueTrue)
		watts /= math.Pow(10, digits)
	}
	if !ok || watts >= implausibleWatts {
		return nil
	}
	return new(fleet.FromWatts(watts))
}

// number reads a value that is not negative. Some PDUs give theirs as text.
func number(variable gosnmp.SnmpPDU) (float64, bool) {
	text := ""
	if octets, isText := variable.Value.([]byte); isText && variable.Type == gosnmp.OctetString {
		text = strings.TrimSpace(string(octets))
	} else if variable.Type == gosnmp.Integer || variable.Type == gosnmp.Gauge32 {
		text = fmt.Sprint(variable.Value)
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && value >= 0 && value < math.MaxUint32
}

// Measure shares packets with the reads and measurements of the PDU's other outlets.
func (p *provider) Measure(ctx context.Context, device fleet.Device) (m providers.Measurement, err error) {
	err = p.withAgent(device, func(a *agent, t target) error {
		o, err := a.locate(ctx, t, t.outlet.rows.meter)
		oids := o.meter.oids()
		// Most models are sold with and without meters.
		if errors.Is(err, providers.ErrNoTarget) || oids == nil {
			return nil
		} else if err != nil {
			return err
		}
		values, err := a.readOptional(ctx, t.timeout, oids...)
		if err == nil {
			m.Draw, m.DrawSensor = o.meter.draw(values), oids[0]
		}
		return err
	})
	return m, err
}
