package ipmi

import (
	"context"

	"github.com/bougou/go-ipmi/pkg/command/dcmi"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
)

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
