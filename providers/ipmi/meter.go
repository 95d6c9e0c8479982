package ipmi

import (
	"context"
	"errors"
	"math"

	"github.com/bougou/go-ipmi/pkg/command/dcmi"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Measure asks DCMI, and then the BMC's sensors for whatever DCMI did not give.
func (p *provider) Measure(ctx context.Context, device fleet.Device) (m providers.Measurement, err error) {
	var known sensorCache
	key := "ipmi/sensors/" + device.Identity
	// The store is used outside the session, so that it takes none of the BMC's time.
	known.load(ctx, p.notes, key)
	learnt := known
	err = p.inSession(ctx, device, func(ctx context.Context, s *session) error {
		meter := &meter{session: s}
		m, err = meter.readDCMI(ctx)
		if err != nil || m.Draw != nil && m.InletCelsius != nil {
			return err
		}
		return meter.readSensors(ctx, &learnt, &m)
	})
	if learnt != known {
		learnt.save(context.WithoutCancel(ctx), p.notes, key)
	}
	return m, err
}

// meter is a session for optional commands, which the BMC may not support.
type meter struct {
	*session
	raised bool
	// declined is the completion code of the last answer.
	declined types.CompletionCode
}

// query returns no data and no error if the BMC declines, whatever its reason: BMCs
// disagree on how to say that they lack something, and some say that they are busy.
func (m *meter) query(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	return m.queryWithin(ctx, m.link.usualTiming(), command, data...)
}

// queryOptional is query for a command that some BMCs ignore. A timeout is not an error.
func (m *meter) queryOptional(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	answer, err := m.queryWithin(ctx, m.link.shortTiming(), command, data...)
	if isTimeout(err) {
		return nil, nil
	}
	return answer, err
}

func (m *meter) queryWithin(ctx context.Context, p timing, command types.Command, data ...byte) ([]byte, error) {
	answer, err := m.commandWithin(ctx, p, command, data...)
	code, declined := errors.AsType[types.CompletionCode](err)
	if code == types.CodeInsufficientPrivilege && !m.raised {
		m.raised = true
		if err := m.raisePrivilege(ctx); err == nil {
			return m.queryWithin(ctx, p, command, data...)
		}
	}
	m.declined = code
	if declined {
		return nil, nil
	}
	return answer, err
}

func (m *meter) readSensors(ctx context.Context, c *sensorCache, into *providers.Measurement) error {
	var err error
	if into.Searching, err = m.search(ctx, c, into.Draw == nil, into.InletCelsius == nil); err != nil {
		return err
	}
	if into.Draw == nil {
		watts, err := m.readSensor(ctx, c.Power)
		if err != nil {
			return err
		}
		if watts != nil {
			into.Draw, into.DrawSensor = drawOf(*watts), c.Power.String()
		}
	}
	if into.InletCelsius == nil {
		into.InletSensor = c.Inlet.String()
		into.InletCelsius, err = m.readSensor(ctx, c.Inlet)
	}
	return err
}

func (m *meter) readSensor(ctx context.Context, s sensor) (*float64, error) {
	if s == (sensor{}) {
		return nil, nil
	}
	answer, err := m.query(ctx, types.CommandGetSensorReading, s.Number)
	const scanning, unavailable = 0x40, 0x20
	if len(answer) < 2 || answer[1]&(scanning|unavailable) != scanning {
		return nil, err
	}
	return s.value(answer[0]), nil
}

// drawOf converts watts. It treats 0 W as no reading, because a machine whose BMC answers draws some power.
func drawOf(watts float64) *fleet.Milliwatts {
	if watts <= 0 || watts >= math.MaxUint16 {
		return nil
	}
	return new(fleet.FromWatts(watts))
}

// readDCMI takes two round trips. If the first gets no answer, the BMC is taken to have no DCMI.
func (m *meter) readDCMI(ctx context.Context) (found providers.Measurement, err error) {
	answer, err := m.queryWithin(ctx, m.link.shortTiming(), types.CommandGetDCMIPowerReading, new(dcmi.GetDCMIPowerReadingRequest).Pack()...)
	found = providers.Measurement{Draw: dcmiDraw(answer), DrawSensor: "DCMI", InletSensor: "DCMI"}
	if err == nil {
		inlets := dcmi.GetDCMITemperatureReadingsRequest{SensorType: types.SensorTypeTemperature, EntityID: entityDCMIInlet}
		answer, err = m.queryOptional(ctx, types.CommandGetDCMITemperatureReadings, inlets.Pack()...)
		found.InletCelsius = dcmiInlet(answer)
	}
	if isTimeout(err) {
		return found, nil
	}
	return found, err
}

func dcmiDraw(answer []byte) *fleet.Milliwatts {
	var reading dcmi.GetDCMIPowerReadingResponse
	if reading.Unpack(answer) != nil || !reading.PowerMeasurementActive {
		return nil
	}
	return drawOf(float64(reading.CurrentPower))
}

// dcmiInlet returns the hottest inlet.
func dcmiInlet(answer []byte) (hottest *float64) {
	var readings dcmi.GetDCMITemperatureReadingsResponse
	if readings.Unpack(answer) != nil {
		return nil
	}
	for _, reading := range readings.TemperatureReadings {
		// A sign and a magnitude, which go-ipmi takes for two's complement.
		const allOnes = 0x7f
		celsius := float64(reading.TemperatureReading & allOnes)
		// DCMI has no flag for a missing reading, so these stand for one.
		if celsius == 0 || celsius == allOnes {
			continue
		}
		if reading.TemperatureReading < 0 {
			celsius = -celsius
		}
		if hottest == nil || celsius > *hottest {
			hottest = &celsius
		}
	}
	return hottest
}
