package ipmi

import (
	"context"
	"errors"

	"github.com/bougou/go-ipmi/pkg/command/dcmi"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// readDCMI costs two round trips.
func (m *meter) readDCMI(ctx context.Context) (found providers.Measurement, err error) {
	answer, err := m.askDCMI(ctx, types.CommandGetDCMIPowerReading, new(dcmi.GetDCMIPowerReadingRequest).Pack())
	if found.Draw = dcmiDraw(answer); err == nil {
		inlets := dcmi.GetDCMITemperatureReadingsRequest{SensorType: types.SensorTypeTemperature, EntityID: entityDCMIInlet}
		answer, err = m.askDCMI(ctx, types.CommandGetDCMITemperatureReadings, inlets.Pack())
		found.InletCelsius = dcmiInlet(answer)
	}
	if errors.Is(err, errIgnored) {
		return found, nil
	}
	return found, err
}

// askDCMI leaves time for the sensors if the BMC meets the command with silence.
func (m *meter) askDCMI(ctx context.Context, command types.Command, data []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, m.link.resendAfter*3/2, errIgnored)
	defer cancel()
	return m.ask(ctx, command, data...)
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
