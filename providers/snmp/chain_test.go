package snmp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
)

const rpdu2 = ".1.3.6.1.4.1.318.1.1.26.9."

// startChain serves rPDU2 tables with a row for each label.
func startChain(t *testing.T, labels ...label) *peer.PDU {
	var options peer.PDUOptions
	for i := range labels {
		control := fmt.Sprint(rpdu2, "2.4.1.5.", i+1)
		options.Outlets = append(options.Outlets, peer.Outlet{
			StateOID: fmt.Sprint(rpdu2, "2.3.1.5.", i+1), StateOn: 2, StateOff: 1, OnOID: control, OnValue: 1, OffOID: control, OffValue: 2,
		})
	}
	pdu := peer.StartPDU(t, options)
	setLabels(pdu, "2.3.1", labels...)
	setLabels(pdu, "2.4.1", labels...)
	return pdu
}

func setLabels(pdu *peer.PDU, table string, labels ...label) {
	for i, l := range labels {
		pdu.SetValue(fmt.Sprint(rpdu2, table, ".2.", i+1), "integer", fmt.Sprint(l.pdu))
		pdu.SetValue(fmt.Sprint(rpdu2, table, ".4.", i+1), "integer", fmt.Sprint(l.outlet))
	}
}

func inChain(t *testing.T, pdu *peer.PDU, l label) fleet.Device {
	changes := fleet.Settings{"model": testkit.Text("apc-rpdu2")}
	if l.pdu != 0 {
		changes["pdu"] = testkit.Int(l.pdu)
	}
	return deviceAt(t, pdu.Address, l.outlet, changes)
}

func TestAnOutletOfAChainIsFoundByItsPDUAndNumber(t *testing.T) {
	t.Parallel()
	var labels []label
	for i := range 72 {
		labels = append(labels, label{i/24 + 1, i%24 + 1})
	}
	pdu := startChain(t, labels...)
	wantCycle(t, pdu, 27, inChain(t, pdu, label{2, 3}))
	wantCycle(t, pdu, 72, inChain(t, pdu, label{3, 24}))
	wantCycle(t, pdu, 3, inChain(t, pdu, label{0, 3}))
	wantUnknown(t, bare(), inChain(t, pdu, label{4, 1}), "no outlet 1 on a PDU with the ID 4")

	// No outlet has that number, so it can only be a row.
	byRow := inChain(t, pdu, label{0, 27})
	wantCycle(t, pdu, 27, byRow)
	if found, err := bare().(providers.Inspector).Inspect(t.Context(), byRow); !strings.Contains(fmt.Sprint(found.Warnings), "write pdu = 2 and outlet = 3") {
		t.Errorf("got %v, %v", found, err)
	}

	// Only the second PDU has meters.
	setLabels(pdu, "4.3.1", labels[24:48]...)
	pdu.SetValue(rpdu2+"4.3.1.7.3", "integer", "120")
	for l, want := range map[label]bool{{2, 3}: true, {1, 3}: false} {
		if m, err := bare().(providers.Meter).Measure(t.Context(), inChain(t, pdu, l)); err != nil || (m.Draw != nil && m.Draw.Watts() == 120) != want {
			t.Errorf("%v: got %v, %v", l, m.Draw, err)
		}
	}
}

func TestRowsThatShiftSwitchNoOtherOutlet(t *testing.T) {
	t.Parallel()
	pdu, p := startChain(t, label{1, 1}, label{2, 1}, label{3, 1}), bare()
	second, third := inChain(t, pdu, label{2, 1}), inChain(t, pdu, label{3, 1})
	if err := p.Switch(t.Context(), second, fleet.PowerOn); err != nil {
		t.Fatal(err)
	}
	// The second PDU has left the chain.
	setLabels(pdu, "2.4.1", label{1, 1}, label{3, 1}, label{4, 1})
	wantError(t, p.Switch(t.Context(), second, fleet.Cut), "no outlet 1 on a PDU with the ID 2")
	if err := p.Switch(t.Context(), third, fleet.Cut); err != nil || len(pdu.Commands()) != 2 || pdu.Commands()[1].Outlet != 2 {
		t.Errorf("got %v, and the PDU received %v", err, pdu.Commands())
	}
}

func TestARowThatIsAnotherOutletIsNotSwitched(t *testing.T) {
	t.Parallel()
	pdu := startChain(t, label{1, 2}, label{1, 4}, label{1, 6})
	device := inChain(t, pdu, label{0, 2})
	wantUnknown(t, bare(), device, "row 2 of its table is outlet 4 of PDU 1, and not outlet 2; set pdu, as in pdu = 1")
	wantError(t, bare().Switch(t.Context(), device, fleet.Cut), "set pdu")
	if len(pdu.Commands()) > 0 {
		t.Errorf("the PDU received %v", pdu.Commands())
	}
	twins := startChain(t, label{1, 1}, label{1, 1})
	wantUnknown(t, bare(), inChain(t, twins, label{1, 1}), "two PDUs of the chain have the ID 1")
}
