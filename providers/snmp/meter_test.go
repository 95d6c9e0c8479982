package snmp

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/internal/udptest"
)

const (
	px2Watts     = ".1.3.6.1.4.1.13742.6.5.4.3.1.4.2.5.5"
	px2Available = ".1.3.6.1.4.1.13742.6.5.4.3.1.2.2.5.5"
	px2Digits    = ".1.3.6.1.4.1.13742.6.3.5.4.1.7.2.5.5"
)

func ofModel(name string) fleet.Settings { return fleet.Settings{"model": testkit.Text(name)} }

// wantWatts takes "none" for no reading.
func wantWatts(t *testing.T, device fleet.Device, want string) {
	t.Helper()
	m, err := bare().(providers.Meter).Measure(t.Context(), device)
	got := "none"
	if m.Draw != nil {
		got = fmt.Sprint(m.Draw.Watts())
	}
	if got != want || err != nil {
		t.Errorf("%s draws %s, %v; want %s", device.Identity, got, err, want)
	}
}

func TestEachModelsWattsAreReadAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	other := custom(".1.3.6.1.4.1.32473.1", ".1.3.6.1.4.1.32473.2")
	other["watts_oid"] = testkit.Text("1.3.6.1.4.1.32473.3")
	for i, test := range []struct {
		settings fleet.Settings
		oid      string
	}{
		{ofModel("apc-rpdu2"), "318.1.1.26.9.4.3.1.7.5"},
		{ofModel("cyberpower"), "3808.1.1.3.3.5.1.1.8.5"},
		{ofModel("eaton"), "534.6.6.7.6.5.1.3.0.5"},
		{ofModel("raritan-px"), "13742.4.1.2.2.1.7.5"},
		{ofModel("sentry3"), "1718.3.2.3.1.14.1.1.5"},
		{ofModel("sentry4"), "1718.4.1.8.3.1.7.1.1.5"},
		{other, "32473.3.5"},
	} {
		device, watts := deviceAt(t, pdu.Address, 5, test.settings), fmt.Sprint(200+i)
		wantWatts(t, device, "none")
		pdu.SetValue(".1.3.6.1.4.1."+test.oid, "integer", watts)
		wantWatts(t, device, watts)
	}
	if got := pdu.Commands(); got != nil {
		t.Errorf("the PDU obeyed %v", got)
	}
}

func TestBlankOrUnavailableWattsAreNoneAndNeverZero(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	for served, want := range map[string]string{
		"missing ": "none", "string ": "none", "string N/A": "none", "string NaN": "none", "integer -1": "none",
		"gauge 4294967295": "none", "gauge 65535": "none", "timeticks 0": "none",
		"gauge 0": "0", "gauge 310": "310", "string 12.5": "12.5",
	} {
		valueType, value, _ := strings.Cut(served, " ")
		pdu.SetValue(".1.3.6.1.4.1.13742.4.1.2.2.1.7.5", valueType, value)
		for _, version := range []string{"1", "2c"} {
			wantWatts(t, deviceAt(t, pdu.Address, 5, ofModel("raritan-px"), fleet.Settings{"version": testkit.Text(version)}), want)
		}
	}
}

func TestRaritanWattsNeedTheirDecimalDigits(t *testing.T) {
	t.Parallel()
	pdu := peer.StartPDU(t, peer.PDUOptions{})
	device := deviceAt(t, pdu.Address, 5, ofModel("raritan-px2"), fleet.Settings{"pdu": testkit.Int(2)})
	for _, step := range [][4]string{
		{px2Watts, "gauge", "2345", "none"},
		{px2Digits, "gauge", "0", "2345"},
		{px2Digits, "gauge", "1", "234.5"},
		{px2Available, "integer", "1", "234.5"},
		{px2Available, "integer", "2", "none"},
	} {
		pdu.SetValue(step[0], step[1], step[2])
		wantWatts(t, device, step[3])
	}
}

func TestModelWithoutMetersIsNotAsked(t *testing.T) {
	t.Parallel()
	silent := udptest.Silent(t)
	wantWatts(t, deviceAt(t, silent.Address, 1), "none")
	wantWatts(t, deviceAt(t, silent.Address, 1, ofModel("poe")), "none")
	if n := len(silent.Requests()); n != 0 {
		t.Errorf("sent %d packets", n)
	}
	_, err := bare().(providers.Meter).Measure(t.Context(), deviceAt(t, udptest.Unused(t), 1, ofModel("eaton")))
	if !errors.Is(err, providers.ErrUnreachable) {
		t.Errorf("a dead PDU with meters gave %v", err)
	}
}
