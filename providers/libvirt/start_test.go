package libvirt

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
)

func TestSlowStartsLeaveRoomForReadingsAndAllGetTheirTurn(t *testing.T) {
	const guests = 16
	daemon, begun, finish := peer.StartLibvirt(t, "test"), make(chan struct{}, guests), make(chan struct{})
	uri := relay(t, daemon, answers{procCreate: func([]byte) reply {
		begun <- struct{}{}
		<-finish
		return success()
	}}).Settings.Get("uri").Text
	p := open(t)
	var starts sync.WaitGroup
	for i := range guests {
		daemon.Define(t, fmt.Sprint("vm", i))
		device := deviceFor(t, uri, fmt.Sprint("vm", i))
		starts.Go(func() {
			if err := p.Switch(t.Context(), device, fleet.PowerOn); err != nil {
				t.Error(err)
			}
		})
	}
	for range slowCalls {
		<-begun
	}
	for i := range guests {
		if state, err := p.Read(t.Context(), deviceFor(t, uri, fmt.Sprint("vm", i))); state != providers.Off {
			t.Errorf("while starts are under way, Read = %v, %v", state, err)
			break
		}
	}
	close(finish)
	starts.Wait()
	if len(begun) != guests-slowCalls {
		t.Errorf("%d of %d guests were started", len(begun)+slowCalls, guests)
	}
}

func TestADomainThatStopsJustAfterItsStartHasFailed(t *testing.T) {
	daemon := peer.StartLibvirt(t, "test")
	domain, p, device := daemon.Define(t, "vm"), open(t), deviceFor(t, daemon.URI, "vm")
	failure := func() string { return p.(providers.StartWatcher).StartFailure(t.Context(), device) }
	before := failure()
	must(t, p.Switch(t.Context(), device, fleet.PowerOn))
	daemon.SetOn(t, domain, false)
	if after := failure(); before != "" || !strings.HasPrefix(after, "the domain started and was destroyed") {
		t.Errorf("got %q before the start, and %q after it", before, after)
	}
}
