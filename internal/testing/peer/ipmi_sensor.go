package peer

import (
	"fmt"
	"strings"
)

// Sensor is one of a BMC's analogue sensors. Its value is (M*Raw + B) * 10^Exponent.
type Sensor struct {
	Name string
	// Entity is IPMI's number for the part that is measured.
	Entity byte
	// Watts makes it a power sensor in place of a thermometer.
	Watts          bool
	Raw            byte
	M, B, Exponent int
	// Disabled keeps the BMC from scanning it.
	Disabled bool
}

// Record returns the sensor's full sensor data record.
func (s Sensor) Record(number byte) []byte {
	const thresholdBased = 1
	sensorType, unit := byte(1), byte(1)
	if s.Watts {
		sensorType, unit = 0x0b, 6
	}
	record := [48]byte{
		0: number, 2: 0x51, 3: 1, 4: byte(43 + len(s.Name)), 5: 0x20, 7: number, 8: s.Entity, 9: 1,
		12: sensorType, 13: thresholdBased, 21: unit,
		24: byte(s.M), 25: byte(s.M >> 8 << 6), 26: byte(s.B), 27: byte(s.B >> 8 << 6), 29: byte(s.Exponent << 4),
		47: 0xc0 | byte(len(s.Name)),
	}
	return append(record[:], s.Name...)
}

// sensorCommands returns the lines that give ipmi_sim the sensors, numbered from 1.
func sensorCommands(sensors []Sensor) string {
	var text strings.Builder
	for i, s := range sensors {
		number, scanning, noEvents := i+1, "scanning", strings.Repeat(" 000000000000000", 4)
		if s.Disabled {
			scanning = "no-scanning"
		}
		record := s.Record(byte(number))
		fmt.Fprintf(&text, "sensor_add 0x20 0 %d %d 1\nmain_sdr_add 0x20 % #x\n", number, record[12], record)
		fmt.Fprintf(&text, "sensor_set_value 0x20 0 %d %d 0\n", number, s.Raw)
		fmt.Fprintf(&text, "sensor_set_event_support 0x20 0 %d enable %s none%s\n", number, scanning, noEvents)
	}
	return text.String()
}
