package ipmi

import (
	"context"

	"github.com/bougou/go-ipmi/pkg/command/dcmi"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

// readDCMI costs two round trips. A BMC that meets the first with silence has no DCMI.
func (m *meter) readDCMI(ctx context.Context) (found providers.Measurement, err error) {
	answer, err := m.askWithin(ctx, m.link.brief(), types.CommandGetDCMIPowerReading, new(dcmi.GetDCMIPowerReadingRequest).Pack()...)
	found = providers.Measurement{Draw: dcmiDraw(answer), DrawSensor: "DCMI", InletSensor: "DCMI"}
	if err == nil {
		inlets := dcmi.GetDCMITemperatureReadingsRequest{SensorType: types.SensorTypeTemperature, EntityID: entityDCMIInlet}
		answer, err = m.askOptional(ctx, types.CommandGetDCMITemperatureReadings, inlets.Pack()...)
		found.InletCelsius = dcmiInlet(answer)
	}
	if isSilence(err) {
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
