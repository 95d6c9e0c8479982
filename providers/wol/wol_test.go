package wol

import (
	"encoding/hex"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

var text = testkit.Text

// segment is a loopback port that stands for a network of sleeping cards.
type segment struct {
	conn *net.UDPConn
	mu   sync.Mutex
	// wokenBy has the sender for each card that is awake, by its MAC in hex.
	wokenBy map[string]string
}

func newSegment(t *testing.T) *segment {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &segment{conn: conn, wokenBy: map[string]string{}}
}

// settled runs f once all that was sent so far has been heard: a marker queues behind it.
func (s *segment) settled(t testing.TB, f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer f()
	_, err := s.conn.WriteTo([]byte("."), s.conn.LocalAddr())
	for buffer := make([]byte, 1500); err == nil; {
		n, from, readErr := s.conn.ReadFromUDP(buffer)
		if err = readErr; err != nil || n == 1 {
			break
		}
		mac := hex.EncodeToString(buffer[6:12])
		if got := hex.EncodeToString(buffer[:n]); got != "ffffffffffff"+strings.Repeat(mac, 16) {
			t.Errorf("%s is no magic packet", got)
		}
		s.wokenBy[mac] = from.IP.String()
	}
	if err != nil {
		t.Error(err)
	}
}

func (s *segment) settings(mac string) fleet.Settings {
	return fleet.Settings{"mac": text(mac), "address": text(s.conn.LocalAddr().String())}
}

func TestConformance(t *testing.T) {
	s, fixture := newSegment(t), providertest.Fixture{Kind: Kind(), SendOnly: true}
	for _, last := range []string{"01", "02", "03"} {
		mac := "00005e0053" + last
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: s.settings("00:00:5e:00:53:" + last),
			IsOn: func(t testing.TB) (on bool) {
				s.settled(t, func() { on = s.wokenBy[mac] != "" })
				return on
			},
			SetOn: func(t testing.TB, on bool) {
				s.settled(t, func() { s.wokenBy[mac] = map[bool]string{true: "its button"}[on] })
			},
		})
	}
	providertest.Run(t, fixture)
}

func TestThePacketLeavesFromTheSource(t *testing.T) {
	if conn, err := net.ListenPacket("udp4", "127.0.0.2:0"); err != nil || conn.Close() != nil {
		t.Skipf("there is no second loopback address: %v", err)
	}
	s := newSegment(t)
	settings := testkit.With(s.settings("00-00-5E-00-53-0A"), fleet.Settings{"source": text("127.0.0.2")})
	if err := (provider{}).Switch(t.Context(), providertest.Device(t, Kind(), "nas", settings), fleet.PowerOn); err != nil {
		t.Fatal(err)
	}
	s.settled(t, func() {
		if got := s.wokenBy["00005e00530a"]; got != "127.0.0.2" {
			t.Errorf("the packet came from %q", got)
		}
	})
}

func TestASourceThatIsNotOursIsAnError(t *testing.T) {
	settings := testkit.With(newSegment(t).settings("00:00:5e:00:53:01"), fleet.Settings{"source": text("192.0.2.1")})
	err := provider{}.Switch(t.Context(), providertest.Device(t, Kind(), "nas", settings), fleet.PowerOn)
	if !errors.Is(err, providers.ErrUnreachable) || !strings.Contains(err.Error(), "192.0.2.1") {
		t.Errorf("Switch = %v, want ErrUnreachable with the source", err)
	}
}

// These are parsed, and nothing is sent to them.
func TestDestinations(t *testing.T) {
	for address, want := range map[*fleet.Setting]string{
		nil:                       "255.255.255.255:9",
		text("255.255.255.255:7"): "255.255.255.255:7",
		text("192.0.2.255"):       "192.0.2.255:9",
		text("ff02::1%eth0"):      "[ff02::1%eth0]:9",
		text("[::1]"):             "[::1]:9",
		text("Router:7"):          "router:7",
	} {
		got, err := parseTarget(fleet.Settings{"mac": text("00:00:5e:00:53:01"), "address": address})
		if err != nil || got.destination.String() != want {
			t.Errorf("got %v, %v; want %s", got.destination, err, want)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for attribute, values := range map[string][]string{
		"mac":     {"", "00:00:5e:00:53", "ff:ff:ff:ff:ff:ff", "00:00:00:00:00:00", "02:00:5e:10:00:00:00:01"},
		"address": {"", "0.0.0.0", "255.255.255.255:0", "192.0.2.0/24"},
		"source":  {"eth0", "192.0.2.1:9", "::1"},
	} {
		for _, value := range values {
			settings := testkit.With(fleet.Settings{"mac": text("00:00:5e:00:53:01")}, fleet.Settings{attribute: text(value)})
			if got := testkit.InvalidAttributes(t, Kind(), settings); !slices.Equal(got, []string{attribute}) {
				t.Errorf("%s = %q has faults in %v", attribute, value, got)
			}
		}
	}
}
