package ipmi

import (
	"context"
	"errors"
	"math"

	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// Measure asks DCMI, and then the BMC's sensors for whatever DCMI did not give.
func (p *provider) Measure(ctx context.Context, device fleet.Device) (m providers.Measurement, err error) {
	var known catalogue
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

// meter is a session that asks for what the BMC may not have.
type meter struct {
	*session
	raised bool
	// declined is the completion code of the last answer.
	declined types.CompletionCode
}

// ask returns no data and no error if the BMC declines, whatever its reason: BMCs
// disagree on how to say that they lack something, and some say that they are busy.
func (m *meter) ask(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	return m.askWithin(ctx, m.link.usual(), command, data...)
}

// askOptional is ask for a command that some BMCs meet with silence.
func (m *meter) askOptional(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	answer, err := m.askWithin(ctx, m.link.brief(), command, data...)
	if isSilence(err) {
		return nil, nil
	}
	return answer, err
}

func (m *meter) askWithin(ctx context.Context, p patience, command types.Command, data ...byte) ([]byte, error) {
	answer, err := m.commandWithin(ctx, p, command, data...)
	code, declined := errors.AsType[types.CompletionCode](err)
	if code == types.CodeInsufficientPrivilege && !m.raised {
		m.raised = true
		if err := m.raisePrivilege(ctx); err == nil {
			return m.askWithin(ctx, p, command, data...)
		}
	}
	m.declined = code
	if declined {
		return nil, nil
	}
	return answer, err
}

func (m *meter) readSensors(ctx context.Context, c *catalogue, into *providers.Measurement) error {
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
	answer, err := m.ask(ctx, types.CommandGetSensorReading, s.Number)
	const scanning, unavailable = 0x40, 0x20
	if len(answer) < 2 || answer[1]&(scanning|unavailable) != scanning {
		return nil, err
	}
	return s.value(answer[0]), nil
}

// drawOf takes 0 W for no reading: a machine whose BMC answers draws something.
func drawOf(watts float64) *fleet.Milliwatts {
	if watts <= 0 || watts >= math.MaxUint16 {
		return nil
	}
	return new(fleet.Milliwatts(math.Round(watts * 1000)))
}
