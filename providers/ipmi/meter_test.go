package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
	"github.com/napctl/napctl/providers/providertest"
)

const entityBoard = 7

var (
	inletSensor = peer.Sensor{Name: "Inlet Temp", Entity: entityBoard, Raw: 73, M: 5, B: -130, Exponent: -1}
	powerSensor = peer.Sensor{Name: "Pwr Consumption", Entity: entityBoard, Watts: true, Raw: 9, M: 300, Exponent: -1}
	// More than the 64 requests after which the sequence number wraps.
	decoys = append(slices.Repeat([]peer.Sensor{{Name: "CPU Temp", Entity: 3, Raw: 60, M: 1}}, 66),
		peer.Sensor{Name: "Ambient Temp", Entity: entityPowerSupply, Raw: 41, M: 1},
		peer.Sensor{Name: "Exhaust Temp", Entity: entityAirInlet, Raw: 42, M: 1},
		peer.Sensor{Name: "PS1 Input Power", Entity: entityBoard, Watts: true, Raw: 43, M: 1})
)

// wantMeasured measures as a new run of napctl would, and takes "-" for no reading.
func wantMeasured(t *testing.T, notes providers.Notes, device fleet.Device, want string) {
	t.Helper()
	p := newProvider(providers.Env{Notes: notes}, &loginLimiter{})
	defer p.Close()
	m, err := p.Measure(t.Context(), device)
	watts, celsius := "-", "-"
	if m.Draw != nil {
		watts = fmt.Sprint(m.Draw.Watts())
	}
	if m.InletCelsius != nil {
		celsius = fmt.Sprint(*m.InletCelsius)
	}
	if got := watts + " W " + celsius + " C"; got != want || err != nil {
		t.Errorf("Measure = %s, %v; want %s", got, err, want)
	}
}

func TestSensorsOnIpmiSimAgreeWithIpmitool(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{On: true, Sensors: append(slices.Clone(decoys), inletSensor, powerSensor)})
	wantMeasured(t, nil, deviceAt(t, sim.Address, nil), "270 W 23.5 C")
	wantNoSession(t, sim)
	if got := sim.Commands(); got != nil {
		t.Errorf("the BMC received %v", got)
	}
	output, err := sim.Ipmitool("sensor", "reading", inletSensor.Name, powerSensor.Name).Output()
	if !regexp.MustCompile(`Inlet Temp +\| 23\.50*\nPwr Consumption +\| 270\n`).Match(output) {
		t.Errorf("ipmitool printed %q, %v", output, err)
	}
}

func TestInletIsFoundByEntityAndADisabledSensorIsNoReading(t *testing.T) {
	t.Parallel()
	disabled := powerSensor
	disabled.Disabled = true
	sim := startSim(t, peer.BMCOptions{Sensors: []peer.Sensor{disabled, {Name: "T1", Entity: entityAirInlet, Raw: 19, M: 1}}})
	wantMeasured(t, nil, deviceAt(t, sim.Address, nil), "- W 19 C")
}

func TestRecordsAreSearchedOnceAndLaterRunsAreShort(t *testing.T) {
	t.Parallel()
	// The commands are two of DCMI, the repository's version, the readings and the logout.
	for _, test := range []struct {
		sensors  []peer.Sensor
		want     string
		commands int
	}{{nil, "- W - C", 4}, {decoys, "- W - C", 4}, {[]peer.Sensor{inletSensor, powerSensor}, "270 W 23.5 C", 6}} {
		relay := udptest.Start(t, startSim(t, peer.BMCOptions{Sensors: test.sensors}).Address, udptest.Pass, udptest.Pass)
		notes, device := &providertest.Notes{}, deviceAt(t, relay.Address, nil)
		// ipmi_sim declines a whole record, and wants a reservation for its second half.
		for _, want := range []int{test.commands + 3 + 2*len(test.sensors), test.commands} {
			before := distinct(relay, sealedPacket)
			wantMeasured(t, notes, device, test.want)
			// Two to spare, for resends on a busy machine.
			if n := distinct(relay, sealedPacket) - before; n > want+2 {
				t.Errorf("%d sensors took %d commands, want %d", len(test.sensors), n, want)
			}
		}
	}
}

func TestSearchThatRunsOutOfTimeGoesOnInTheNextRun(t *testing.T) {
	t.Parallel()
	sim, sent := startSim(t, peer.BMCOptions{Sensors: []peer.Sensor{inletSensor, decoys[0], decoys[0], powerSensor}}), 0
	relay := udptest.Start(t, sim.Address, func(datagram []byte) [][]byte {
		if kindOf(datagram) == sealedPacket {
			// A request for a decoy's record, and its one resend.
			sent++
			if sent == 11 || sent == 12 {
				return nil
			}
		}
		return udptest.Pass(datagram)
	}, udptest.Pass)
	notes, device := &providertest.Notes{}, deviceAt(t, relay.Address, fleet.Settings{"timeout": testkit.Duration(patient / 4)})
	wantMeasured(t, notes, device, "- W 23.5 C")
	wantMeasured(t, notes, device, "270 W 23.5 C")
	wantNoSession(t, sim)
}

func handler(answer func(request []byte) ([]byte, types.CompletionCode)) handlers.HandlerFunc {
	return func(_ context.Context, _ *handlers.HandlerContext, request []byte) ([]byte, types.CompletionCode, error) {
		data, code := answer(request)
		return data, code, nil
	}
}

func fixed(data ...byte) handlers.HandlerFunc {
	return handler(func([]byte) ([]byte, types.CompletionCode) { return data, types.CodeOK })
}

func dcmiPower(watts uint16, state byte) []byte {
	return []byte{0: 0xdc, 1: byte(watts), 2: byte(watts >> 8), 17: state}
}

func withDCMI(power, temperatures []byte) fakeOptions {
	return fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		types.CommandGetDCMIPowerReading: fixed(power...),
		types.CommandGetDCMITemperatureReadings: handler(func(request []byte) ([]byte, types.CompletionCode) {
			if !slices.Equal(request, []byte{0xdc, 1, 0x40, 0, 0}) {
				return nil, types.CodeRequestDataFieldInvalid
			}
			return temperatures, types.CodeOK
		}),
	}}
}

func TestDCMIReadings(t *testing.T) {
	t.Parallel()
	const active = 0x40
	for _, test := range []struct {
		power, temperatures []byte
		want                string
	}{
		{dcmiPower(412, active), []byte{0xdc, 3, 3, 21, 1, 24, 2, 0x7f, 3}, "412 W 24 C"},
		{dcmiPower(412, 0), []byte{0xdc, 1, 1, 0x85, 1}, "- W -5 C"},
		{dcmiPower(0, active), []byte{0xdc, 1, 1, 0, 1}, "- W - C"},
		{dcmiPower(0xffff, active), []byte{0xdc, 0, 0}, "- W - C"},
		{[]byte{0xdc, 9}, []byte{0xdc, 2, 2, 21}, "- W - C"},
		{nil, nil, "- W - C"},
	} {
		fake := startFake(t, withDCMI(test.power, test.temperatures))
		wantMeasured(t, nil, deviceAt(t, fake.address, nil), test.want)
		if n := fake.Sessions.Count(); n != 0 {
			t.Errorf("%s: %d sessions are left", test.want, n)
		}
	}
}

func TestIpmitoolReadsTheSameDCMIWatts(t *testing.T) {
	t.Parallel()
	host, port, _ := net.SplitHostPort(startFake(t, withDCMI(dcmiPower(412, 0x40), nil)).address)
	cmd := exec.Command(peer.Program(t, "ipmitool"), "-I", "lanplus", "-C", "17", "-H", host, "-p", port, "-U", testUser, "-E", "dcmi", "power", "reading")
	cmd.Env = append(os.Environ(), "IPMITOOL_PASSWORD="+testPassword)
	if output, err := cmd.Output(); !regexp.MustCompile(`(?s)Instantaneous power reading: +412 Watts.* activated`).Match(output) {
		t.Errorf("ipmitool printed %q, %v", output, err)
	}
}

func TestBMCThatIgnoresDCMIIsAskedForItsSensors(t *testing.T) {
	t.Parallel()
	sim, sent := startSim(t, peer.BMCOptions{Sensors: []peer.Sensor{powerSensor}}), 0
	relay := udptest.Start(t, sim.Address, func(datagram []byte) [][]byte {
		if kindOf(datagram) == sealedPacket {
			// The first command, and its one resend.
			sent++
			if sent <= 2 {
				return nil
			}
		}
		return udptest.Pass(datagram)
	}, udptest.Pass)
	wantMeasured(t, nil, deviceAt(t, relay.Address, nil), "270 W - C")
	wantNoSession(t, sim)
}

func TestSmallBufferIsReadInPiecesAndChangedRecordsAreReadAgain(t *testing.T) {
	t.Parallel()
	var edition, flags atomic.Int32
	flags.Store(0x40)
	fake := startFake(t, fakeOptions{handlers: map[types.Command]handlers.HandlerFunc{
		types.CommandReserveSDRRepo: fixed(7, 0),
		types.CommandGetSDRRepoInfo: handler(func([]byte) ([]byte, types.CompletionCode) {
			return []byte{0: 0x51, 1: 9, 5: byte(edition.Load()), 13: 0}, types.CodeOK
		}),
		types.CommandGetSDR: handler(func(request []byte) ([]byte, types.CompletionCode) {
			offset, size := int(request[4]), int(request[5])
			switch {
			case size > 16:
				return nil, types.CodeCannotReturnRequestedDataBytes
			case offset > 0 && request[0] != 7:
				return nil, types.CodeReservationCanceled
			}
			// The record names itself as the next, for ever.
			record := []peer.Sensor{inletSensor, powerSensor}[edition.Load()].Record(1)
			return append([]byte{1, 0}, record[offset:offset+size]...), types.CodeOK
		}),
		types.CommandGetSensorReading: handler(func([]byte) ([]byte, types.CompletionCode) {
			return []byte{70, byte(flags.Load())}, types.CodeOK
		}),
	}})
	notes, device := &providertest.Notes{}, deviceAt(t, fake.address, nil)
	wantMeasured(t, notes, device, "- W 22 C")
	edition.Store(1)
	wantMeasured(t, notes, device, "2100 W - C")
	flags.Store(0x60)
	wantMeasured(t, notes, device, "- W - C")
}

func TestSensorThatNapctlCannotReadRightlyIsPassedOver(t *testing.T) {
	for name, edit := range map[string][2]byte{
		"another controller": {ownerAt, 0x2c}, "another LUN": {lunAt, 1}, "not linear": {linearizationAt, 0x70},
		"not analogue": {formatAt, 0xc0}, "Fahrenheit": {unitAt, 2}, "compact": {recordTypeAt, 2},
	} {
		record := inletSensor.Record(1)
		record[edit[0]] = edit[1]
		if _, role := parseSensor(record); role != noRole {
			t.Errorf("%s: it was taken", name)
		}
	}
}

func TestFailedReadSaysWhetherItWasTheNetworkOrTheLogin(t *testing.T) {
	t.Parallel()
	fake := startFake(t, answering(types.CommandGetChassisStatus, types.CodeOK))
	for text, test := range map[string]struct {
		device fleet.Device
		class  error
	}{
		"cannot be reached: nothing listens": {deviceAt(t, udptest.Unused(t), nil), providers.ErrUnreachable},
		"cannot be reached: no answer":       {deviceAt(t, udptest.Silent(t).Address, fleet.Settings{"timeout": testkit.Duration(brief / 10)}), providers.ErrUnreachable},
		"login refused":                      {deviceAt(t, fake.address, fleet.Settings{"password": testkit.Secret("wrong")}), providers.ErrRefused},
		"blank":                              {deviceAt(t, fake.address, nil), nil},
	} {
		err := wantUnknown(t, bare(t), test.device, text)
		for _, class := range []error{providers.ErrUnreachable, providers.ErrRefused, providers.ErrNoTarget} {
			if errors.Is(err, class) != errors.Is(test.class, class) {
				t.Errorf("got %v, want it to wrap %v alone", err, test.class)
			}
		}
	}
}

// The BMC never gets the measurement's first request, and the timeout is longer than the test may take.
func TestASwitchTakesTheSessionOverFromASensorThatHangs(t *testing.T) {
	t.Parallel()
	sim := startSim(t, peer.BMCOptions{On: true, Sensors: []peer.Sensor{inletSensor, powerSensor}})
	var isMeasuring atomic.Bool
	hangs := make(chan struct{})
	relay := udptest.Start(t, sim.Address, func(datagram []byte) [][]byte {
		if isMeasuring.CompareAndSwap(true, false) {
			close(hangs)
			return nil
		}
		return udptest.Pass(datagram)
	}, udptest.Pass)
	kind := Kind()
	kind.New = func(env providers.Env) providers.Provider {
		return newProvider(env, &loginLimiter{interval: time.Hour})
	}
	p, device := kind.Open(providers.Env{}), deviceAt(t, relay.Address, fleet.Settings{"timeout": {Duration: time.Hour}})
	defer p.Close()
	wantState(t, p, device, providers.On)

	isMeasuring.Store(true)
	measured := make(chan providers.Measurement)
	go func() {
		m, _ := p.(providers.Meter).Measure(t.Context(), device)
		measured <- m
	}()
	<-hangs
	logins := len(suitesAsked(relay))
	if err := p.Switch(t.Context(), device, fleet.Shutdown); err != nil || len(sim.Commands()) != 1 {
		t.Errorf("the switch gave %v, and the BMC received %v", err, sim.Commands())
	}
	if m := <-measured; m.Draw == nil || len(suitesAsked(relay)) != logins {
		t.Errorf("the measurement ended with %+v, after %d more logins", m, len(suitesAsked(relay))-logins)
	}
}
