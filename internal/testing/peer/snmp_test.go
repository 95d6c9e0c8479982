package peer

import (
	"os/exec"
	"testing"
)

func TestPDURecordsWhatSnmpsetSends(t *testing.T) {
	pdu := StartPDU(t, PDUOptions{})
	cmd := exec.Command(Program(t, "snmpset"), "-v", "2c", "-c", pdu.Community, pdu.target,
		".1.3.6.1.4.1.318.1.1.12.3.3.1.1.4.3", "i", "1")
	cmd.Env = pdu.environment()
	run(t, cmd)
	pdu.SetPower(5, true)

	for outlet, want := range map[int]bool{2: false, 3: true, 5: true} {
		if pdu.Power(outlet) != want || pdu.PowerBySnmpget(outlet) != want {
			t.Errorf("outlet %d: want on = %t", outlet, want)
		}
	}
	if got := pdu.Commands(); len(got) != 1 || got[0].Name != "on" || got[0].Outlet != 3 {
		t.Errorf("recorded %v, want only outlet 3 switched on", got)
	}
}
