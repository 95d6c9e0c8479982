package ipmi

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/bougou/go-ipmi/pkg/types"
)

// The layout of a full sensor record: IPMI 2.0, table 43-1, counting from 0.
const (
	recordTypeAt, lengthAt, headerBytes = 3, 4, 5
	ownerAt, lunAt, numberAt, entityAt  = 5, 6, 7, 8
	formatAt, unitAt, linearizationAt   = 20, 21, 23
	mAt, bAt, exponentsAt               = 24, 26, 29
	nameLengthAt, nameAt                = 47, 48
	maxFullRecordBytes                  = 64

	fullSensorRecord                                   = 0x01
	entityPowerSupply, entityAirInlet, entityDCMIInlet = 0x0a, 0x37, 0x40
	unitCelsius, unitWatts                             = 1, 6
)

// These match the letters of a sensor's name, in lower case. They are strict, because the value of one power supply or one
// processor would be mistaken for the whole machine's.
var (
	powerName = regexp.MustCompile(`^((sys|system|total|node|chassis|platform)(power|pwr)|(power|pwr|pw)(consumption|meter)|systemlevel)$`)
	inletName = regexp.MustCompile(`^(temp)?(sys|system|air|front)?(inlet|intake|ambient|inletambient|frontpanel)(temp|temperature)?$`)
	partName  = regexp.MustCompile(`^ps|psu|cpu|gpu|dimm|outlet|exhaust|exit`)
	notLetter = regexp.MustCompile(`[^a-z]`)
)

// role is what a sensor measures, of the things that napctl shows.
type role uint8

const (
	noRole role = iota
	totalPower
	airInlet
)

// sensor is how to read one linear sensor. The zero value is none.
type sensor struct {
	Name   string                       `json:"name,omitempty"`
	Number uint8                        `json:"number"`
	Format types.SensorAnalogUnitFormat `json:"format"`
	Scale  float64                      `json:"scale"`
	Offset float64                      `json:"offset"`
}

func (s sensor) String() string {
	return strings.TrimSpace(fmt.Sprintf("sensor %#02x %s", s.Number, s.Name))
}

func recordBytes(header []byte) int { return headerBytes + int(header[lengthAt]) }

// mayBeWanted judges a record by its beginning.
func mayBeWanted(record []byte) bool {
	return record[recordTypeAt] == fullSensorRecord &&
		(len(record) <= unitAt || record[unitAt] == unitCelsius || record[unitAt] == unitWatts)
}

func parseSensor(record []byte) (sensor, role) {
	// Another controller's or LUN's sensor number means something else to the BMC.
	const channelAndLUN, rateOrPercentage = 0xf3, 0x39
	if len(record) < nameAt || !mayBeWanted(record) ||
		record[ownerAt] != types.BMC_SA || record[lunAt]&channelAndLUN != 0 ||
		record[linearizationAt]&0x7f != 0 || record[formatAt]&rateOrPercentage != 0 {
		return sensor{}, noRole
	}
	tenBits := func(at int) float64 { return float64(int(int8(record[at+1])>>6)<<8 | int(record[at])) }
	resultExponent, bExponent := int(int8(record[exponentsAt])>>4), int(int8(record[exponentsAt]<<4)>>4)
	s := sensor{
		Name:   string(record[nameAt:min(len(record), nameAt+int(record[nameLengthAt]&0x1f))]),
		Number: record[numberAt],
		Format: types.SensorAnalogUnitFormat(record[formatAt] >> 6),
		Scale:  tenBits(mAt) * math.Pow10(resultExponent),
		Offset: tenBits(bAt) * math.Pow10(bExponent+resultExponent),
	}
	if s.Format == types.SensorAnalogUnitFormat_NotAnalog || s.Scale == 0 {
		return sensor{}, noRole
	}
	return s, roleOf(s.Name, record)
}

func roleOf(name string, record []byte) role {
	name = notLetter.ReplaceAllString(strings.ToLower(name), "")
	switch unit, entity := record[unitAt], record[entityAt]; {
	case entity == entityPowerSupply || partName.MatchString(name):
		return noRole
	case unit == unitWatts && powerName.MatchString(name):
		return totalPower
	case unit == unitCelsius && (entity == entityAirInlet || entity == entityDCMIInlet || inletName.MatchString(name)):
		return airInlet
	}
	return noRole
}

// value converts a raw reading. It treats 0 as no reading, since a sensor holds 0 until it is first scanned.
func (s sensor) value(raw uint8) *float64 {
	if raw == 0 {
		return nil
	}
	value := s.Scale*float64(types.AnalogValue(raw, s.Format)) + s.Offset
	return new(math.Round(value*1000) / 1000)
}
