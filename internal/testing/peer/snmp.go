package peer

import (
	_ "embed" // for the outlets' script
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gosnmp/gosnmp"
)

//go:embed snmp_outlets.sh
var outletsScript string

// Outlet says which integers a PDU serves and accepts for one outlet. Its OIDs
// start with a dot, and lie under .1.3.6.1.4.1 or .1.3.6.1.2.1.105.
type Outlet struct {
	StateOID          string
	StateOn, StateOff int
	// Writing OnValue to OnOID switches the outlet on, and likewise for off.
	// Any other write is refused.
	OnOID, OffOID     string
	OnValue, OffValue int
}

// APCOutlets returns outlets 1 to n of the model "apc".
func APCOutlets(n int) []Outlet {
	outlets := make([]Outlet, n)
	for i := range outlets {
		control := fmt.Sprintf(".1.3.6.1.4.1.318.1.1.12.3.3.1.1.4.%d", i+1)
		outlets[i] = Outlet{
			StateOID: fmt.Sprintf(".1.3.6.1.4.1.318.1.1.12.3.5.1.1.4.%d", i+1), StateOn: 1, StateOff: 2,
			OnOID: control, OnValue: 1, OffOID: control, OffValue: 2,
		}
	}
	return outlets
}

// SNMPUser is a version 3 login, with protocols spelt as net-snmp has them. It
// is let in only at the security level that its passwords imply.
type SNMPUser struct {
	Name                       string
	AuthProtocol, AuthPassword string
	PrivProtocol, PrivPassword string
	// Context, if set, is the only context that the user may enter. It serves
	// reads only.
	Context string
}

// PDUOptions shapes a PDU. The zero value is eight "apc" outlets that are off.
type PDUOptions struct {
	// Outlets are numbered from 1, in this order, by the PDU's methods.
	Outlets []Outlet
	// On starts every outlet on.
	On    bool
	Users []SNMPUser
	// IPv6 listens on ::1 in place of 127.0.0.1.
	IPv6 bool
}

// PDU is a running snmpd that serves outlets.
type PDU struct {
	// Address is host:port.
	Address string
	// Community reads and writes, over version 1 or 2c. ReadCommunity only reads.
	Community, ReadCommunity string

	t       testing.TB
	dir     string
	target  string // Address as net-snmp spells it
	outlets []Outlet
}

// StartPDU runs net-snmp's agent until the test ends.
func StartPDU(t testing.TB, options PDUOptions) *PDU {
	t.Helper()
	program := Program(t, "snmpd")
	p := &PDU{
		Address:       reserveUDPAddress(t, options.IPv6),
		Community:     "pdu-canary-write",
		ReadCommunity: "pdu-canary-read",
		t:             t,
		dir:           t.TempDir(),
		outlets:       options.Outlets,
	}
	p.target = "udp:" + p.Address
	if options.IPv6 {
		p.target = "udp6:" + p.Address
	}
	if p.outlets == nil {
		p.outlets = APCOutlets(8)
	}
	for _, name := range []string{"state", "control"} {
		must(t, os.Mkdir(p.file(name), 0o700))
	}
	for i, o := range p.outlets {
		// snmpd passes on a write only to an OID that it can read.
		appendLine(t, p.file("state/"+o.OnOID), "integer -1")
		appendLine(t, p.file("state/"+o.OffOID), "integer -1")
		p.SetPower(i+1, options.On)
		appendLine(t, p.file(fmt.Sprintf("control/%s=%d", o.OnOID, o.OnValue)), fmt.Sprintln("on", i+1, o.StateOID, o.StateOn))
		appendLine(t, p.file(fmt.Sprintf("control/%s=%d", o.OffOID, o.OffValue)), fmt.Sprintln("cut", i+1, o.StateOID, o.StateOff))
	}
	appendLine(t, p.file("outlets.sh"), outletsScript)
	appendLine(t, p.file("agent.conf"), p.configuration(options.Users))

	// Only these modules, so that it starts fast and opens no other socket.
	cmd := exec.Command(program, "-f", "-Lo", "-C", "-c", "agent.conf", "-I", "pass_persist,vacm_conf,usmConf,proxy")
	cmd.Dir, cmd.Env = p.dir, p.environment()
	client := gosnmp.GoSNMP{Version: gosnmp.Version2c, Community: p.ReadCommunity}
	get, err := client.SnmpEncodePacket(gosnmp.GetRequest, []gosnmp.SnmpPDU{{Name: ".1.3.6.1.4.1.0", Type: gosnmp.Null}}, 0, 0)
	must(t, err)
	start(t, cmd, func() bool { return answersDatagram(p.Address, get) })
	return p
}

func (p *PDU) configuration(users []SNMPUser) string {
	lines := []string{
		"agentaddress " + p.target,
		"rwcommunity " + p.Community, "rwcommunity6 " + p.Community,
		"rocommunity " + p.ReadCommunity, "rocommunity6 " + p.ReadCommunity,
		"pass_persist .1.3.6.1.4.1 /bin/sh outlets.sh",
		"pass_persist .1.3.6.1.2.1.105 /bin/sh outlets.sh",
	}
	for _, u := range users {
		level := "noauth"
		if u.PrivPassword != "" {
			level = "priv"
		} else if u.AuthPassword != "" {
			level = "auth"
		}
		lines = append(lines,
			strings.Join([]string{"createUser", u.Name, u.AuthProtocol, u.AuthPassword, u.PrivProtocol, u.PrivPassword}, " "),
			strings.Join([]string{"rwuser", u.Name, level, ".1", u.Context}, " "))
		if u.Context != "" {
			// A script serves only the default context, so the agent asks itself.
			lines = append(lines, fmt.Sprintf("proxy -Cn %s -v 2c -c %s %s .1.3", u.Context, p.Community, p.target))
		}
	}
	return strings.Join(lines, "\n")
}

// environment keeps net-snmp away from the machine's own MIBs, settings and state.
func (p *PDU) environment() []string {
	return append(os.Environ(), "MIBS=", "MIBDIRS=", "SNMPCONFPATH="+p.file("none"), "SNMP_PERSISTENT_DIR="+p.file("persistent"))
}

func (p *PDU) file(name string) string { return filepath.Join(p.dir, name) }

func (p *PDU) stateFile(outlet int) string { return p.file("state/" + p.outlets[outlet-1].StateOID) }

// Power reports whether the outlet is on, without a packet to the PDU.
func (p *PDU) Power(outlet int) bool {
	p.t.Helper()
	return p.isOn(outlet, strings.TrimPrefix(lastLine(p.t, p.stateFile(outlet)), "integer "))
}

// SetPower switches the outlet as the PDU's own panel would: no command is recorded.
func (p *PDU) SetPower(outlet int, on bool) {
	p.t.Helper()
	state := p.outlets[outlet-1].StateOff
	if on {
		state = p.outlets[outlet-1].StateOn
	}
	p.SetState(outlet, "integer", strconv.Itoa(state))
}

// SetState makes the outlet's state any value of a pass_persist type, such as
// "integer", "gauge" or "string". The type "missing" takes the OID away.
func (p *PDU) SetState(outlet int, valueType, value string) {
	p.t.Helper()
	p.SetValue(p.outlets[outlet-1].StateOID, valueType, value)
}

// SetValue is SetState for any OID, such as that of an outlet's watts.
func (p *PDU) SetValue(oid, valueType, value string) {
	p.t.Helper()
	appendLine(p.t, p.file("state/"+oid), valueType+" "+value)
}

// Commands returns the writes that the PDU has obeyed, oldest first.
func (p *PDU) Commands() []PowerCommand {
	p.t.Helper()
	return readPowerCommands(p.t, p.file("commands"))
}

// PowerBySnmpget reports whether the outlet is on, according to snmpget.
func (p *PDU) PowerBySnmpget(outlet int) bool {
	p.t.Helper()
	cmd := exec.Command(Program(p.t, "snmpget"), "-v", "2c", "-c", p.ReadCommunity, "-Oqv", p.target, p.outlets[outlet-1].StateOID)
	cmd.Env = p.environment()
	return p.isOn(outlet, strings.TrimSpace(run(p.t, cmd)))
}

func (p *PDU) isOn(outlet int, state string) bool {
	p.t.Helper()
	o := p.outlets[outlet-1]
	if state != strconv.Itoa(o.StateOn) && state != strconv.Itoa(o.StateOff) {
		p.t.Fatalf("outlet %d is neither on nor off: its state is %q", outlet, state)
	}
	return state == strconv.Itoa(o.StateOn)
}
