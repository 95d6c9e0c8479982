package peer

import (
	"cmp"
	_ "embed" // for the BMC's program
	_ "embed" // for the chassis script
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/renameio/v2"
)

//go:embed ipmi_chassis.sh
var chassisScript string

// BMCOptions shapes a BMC. The zero value is a machine that is off, and that
// obeys a soft-off at once.
type BMCOptions struct {
	On bool
	// ShutdownTakes is how long the machine stays on after a soft-off.
	ShutdownTakes time.Duration
	// IgnoreShutdown makes the BMC accept a soft-off, and the machine stay on.
	IgnoreShutdown bool
	// IPv6 listens on ::1 in place of 127.0.0.1.
	IPv6 bool
	// Username and Password replace the default login. ipmi_sim takes up to 15
	// and 19 bytes.
	Username, Password string
	// GUID is 32 hexadecimal digits.
	GUID string
	// Sensors are served as sensor data records. ipmi_sim has no DCMI.
	Sensors []Sensor
}

// BMC is a running ipmi_sim or pyghmi. It offers cipher suite 3, and not 17.
type BMC struct {
	// Address is host:port.
	Address            string
	Username, Password string

	t   testing.TB
	dir string
}

// StartBMC runs OpenIPMI's simulator until the test ends.
func StartBMC(t testing.TB, options BMCOptions) *BMC {
	t.Helper()
	program := Program(t, "ipmi_sim")
	b := newBMC(t, options)
	host, port, _ := net.SplitHostPort(b.Address)
	delay := strconv.FormatFloat(options.ShutdownTakes.Seconds(), 'f', -1, 64)
	if options.IgnoreShutdown {
		delay = "never"
	}
	appendLine(t, b.file("shutdown_delay"), delay)
	appendLine(t, b.file("chassis.sh"), chassisScript)
	appendLine(t, b.file("machine.emu"), "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 0 0x83 0 0\n"+b.sensorCommands(options.Sensors)+"mc_enable 0x20")
	appendLine(t, b.file("lan.conf"), fmt.Sprintf(`name "bmc"
set_working_mc 0x20
startlan 1
  addr %s %s
  priv_limit admin
  allowed_auths_admin md5
  guid %s
endlan
chassis_control "chassis() { . ./chassis.sh; }; chassis"
user 2 true "%s" "%s" admin 10 md5`, host, port, cmp.Or(options.GUID, "6e617063746c00000000000000000001"), b.Username, b.Password))

	cmd := exec.Command(program, "-n", "-c", "lan.conf", "-f", "machine.emu", "-s", ".")
	cmd.Dir = b.dir
	presencePing := []byte{0x06, 0, 0xff, 0x06, 0, 0, 0x11, 0xbe, 0x80, 0, 0, 0}
	start(t, cmd, func() bool { return answersDatagram(b.Address, presencePing) })
	return b
}

// newBMC picks the address and the login, and sets the power. It starts nothing.
func newBMC(t testing.TB, options BMCOptions) *BMC {
	t.Helper()
	b := &BMC{Address: reserveUDPAddress(t, options.IPv6), t: t, dir: t.TempDir()}
	b.Username, b.Password = cmp.Or(options.Username, "bmc-canary-user"), cmp.Or(options.Password, "bmc-canary-password")
	b.SetPower(options.On)
	return b
}

func (b *BMC) file(name string) string { return filepath.Join(b.dir, name) }

// Power reports whether the machine is on, without a packet to the BMC.
func (b *BMC) Power() bool {
	b.t.Helper()
	return lastLine(b.t, b.file("power")) == "1"
}

// SetPower switches the machine as its front button would: no command is recorded.
func (b *BMC) SetPower(on bool) {
	b.t.Helper()
	state := "0"
	if on {
		state = "1"
	}
	appendLine(b.t, b.file("power"), state)
}

// Commands returns the chassis commands that the BMC has received, oldest first.
func (b *BMC) Commands() []PowerCommand {
	b.t.Helper()
	return readPowerCommands(b.t, b.file("commands"))
}

// PowerByIpmitool reports whether the machine is on, according to ipmitool.
func (b *BMC) PowerByIpmitool() bool {
	b.t.Helper()
	output := strings.TrimSpace(run(b.t, b.Ipmitool("chassis", "power", "status")))
	if output != "Chassis Power is on" && output != "Chassis Power is off" {
		b.t.Fatalf("ipmitool printed %q", output)
	}
	return output == "Chassis Power is on"
}

// Sessions returns how many sessions the BMC holds, half-open ones included,
// apart from the one that asks.
func (b *BMC) Sessions() int {
	b.t.Helper()
	// Get Session Info, whose third byte is the count.
	output := run(b.t, b.Ipmitool("raw", "0x06", "0x3d", "0"))
	var handle, slots, active int
	if _, err := fmt.Sscanf(output, "%x %x %x", &handle, &slots, &active); err != nil {
		b.t.Fatalf("ipmitool printed %q: %v", output, err)
	}
	return active - 1
}

// Ipmitool returns an ipmitool command that logs in to the BMC.
func (b *BMC) Ipmitool(args ...string) *exec.Cmd {
	b.t.Helper()
	host, port, _ := net.SplitHostPort(b.Address)
	login := []string{"-I", "lanplus", "-C", "3", "-H", host, "-p", port, "-U", b.Username, "-E"}
	cmd := exec.Command(Program(b.t, "ipmitool"), append(login, args...)...)
	cmd.Env = append(os.Environ(), "IPMITOOL_PASSWORD="+b.Password)
	return cmd
}

//go:embed pyghmi_bmc.py
var pyghmiProgram string

// StartPyghmi runs pyghmi's BMC, which is off, until the test ends. It cannot tell its Sessions.
func StartPyghmi(t testing.TB) *BMC {
	t.Helper()
	// Debian's modules are for Debian's interpreter, which need not be the first in PATH.
	python := Program(t, "/usr/bin/python3")
	if exec.Command(python, "-c", "import pyghmi").Run() != nil {
		Missing(t, "python3-pyghmi is not installed")
	}
	b := newBMC(t, BMCOptions{})
	_, port, _ := net.SplitHostPort(b.Address)
	cmd := exec.Command(python, "-c", pyghmiProgram, port, b.Username, b.Password)
	cmd.Dir = b.dir
	// Get Channel Authentication Capabilities, since pyghmi answers no presence ping.
	question := []byte{0x06, 0, 0xff, 0x07, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9, 0x20, 0x18, 0xc8, 0x81, 0, 0x38, 0x8e, 0x04, 0xb5}
	start(t, cmd, func() bool { return answersDatagram(b.Address, question) })
	return b
}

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
	// Varies makes the sensor follow BMC.SetSensor.
	Varies bool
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
func (b *BMC) sensorCommands(sensors []Sensor) string {
	var text strings.Builder
	for i, s := range sensors {
		number, scanning, noEvents := i+1, "scanning", strings.Repeat(" 000000000000000", 4)
		if s.Disabled {
			scanning = "no-scanning"
		}
		record := s.Record(byte(number))
		source := ""
		if s.Varies {
			b.SetSensor(number, s.Raw)
			source = fmt.Sprintf(` poll 20 file "sensor%d"`, number)
		}
		fmt.Fprintf(&text, "sensor_add 0x20 0 %d %d 1%s\nmain_sdr_add 0x20 % #x\n", number, record[12], source, record)
		fmt.Fprintf(&text, "sensor_set_value 0x20 0 %d %d 0\n", number, s.Raw)
		fmt.Fprintf(&text, "sensor_set_event_support 0x20 0 %d enable %s none%s\n", number, scanning, noEvents)
	}
	return text.String()
}

// SetSensor changes the raw value of a sensor that Varies. The BMC has it within 20 ms.
func (b *BMC) SetSensor(number int, raw byte) {
	b.t.Helper()
	must(b.t, renameio.WriteFile(b.file(fmt.Sprint("sensor", number)), fmt.Appendln(nil, raw), 0o600))
}
