package pbs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

func describeUse(n scheduler.Node) string {
	text := map[bool]string{false: "free", true: "busy"}[n.Busy != ""] + []string{"", "+ours", "+drained"}[n.Service]
	for i, isSet := range []bool{n.IsFull, n.IsReserved, n.HasStaleMark, n.HasNoRoomForMark} {
		if isSet {
			text += []string{"+full", "+reserved", "+stale", "+noroom"}[i]
		}
	}
	return text
}

func TestAnyJobMeansBusyAndSoDoesAStateThatIsNotKnown(t *testing.T) {
	divided := func(states ...string) (text string) {
		text = vnode("n", "has.ncpus = 0 / state = "+states[0])
		for i, state := range states[1:] {
			text += vnode(fmt.Sprintf("n[%d]", i), "has.ncpus = 4 / state = "+state)
		}
		return text
	}
	const ours = "offline / comment = napctl: power saving"
	for text, want := range map[string]string{
		"n\n     state = free\n     jobs = 0/1.server":                        "busy",
		"n\n     state = free\n     status = a=b,jobs=1.server,c=d":           "busy",
		"n\n     state = down\n     status = a=b,jobs=1.server,c=d":           "free",
		"n\n     state = free\n     status = a=b,jobs=,c=d":                   "free",
		"\ufeffn\r\n     state = state-unknown,down\r\n":                      "free",
		"n\n     state = state-unknown":                                       "busy",
		"n\n     state = ":                                                    "busy",
		"n\n     state = provisioning":                                        "busy",
		"n\n     state = job-exclusive":                                       "busy+full",
		"n\n     state = offline\n     note = napctl: power saving, bad DIMM": "free+drained",
		"n\n     state = offline\n     note = DIMM swap [napctl]; older":      "free+ours",
		"n\n     state = offline\n     comment = napctl: power saving; older": "free+ours",
		"n\n     state = free\n     note = napctl: power saving":              "free+stale",

		vnode("n", "state = free / used.ncpus = 2"):                         "busy",
		vnode("n", "state = free / resv = R1.s / used.ncpus = 0"):           "free",
		vnode("n", "state = free / resv = R1.s / used.ncpus = 2"):           "busy+reserved",
		vnode("n", "state = resv-exclusive"):                                "busy+reserved",
		vnode("n", "state = free / comment = a\n\nb / jobs = 1.s/0"):        "busy",
		vnode("n", "state = <various> / comment = <various>"):               "busy+noroom",
		vnode("n", "state = "+ours+"; "+strings.Repeat("x", openPBS.limit)): "free+drained+noroom",

		divided("free", "free", "free"):                                  "free",
		divided("free", "job-busy / jobs = 1.s/0", "free"):               "busy",
		divided("free", "job-busy", "job-exclusive"):                     "busy+full",
		divided("free", "offline", "free"):                               "free+drained",
		divided(ours, ours, ours):                                        "free+ours",
		divided(ours, ours, "offline / comment = bad socket"):            "free+drained+noroom",
		divided("free", "free / comment = slow socket", "free"):          "free+noroom",
		divided(ours, ours, strings.Replace(ours, "offline", "free", 1)): "free+drained",
	} {
		if nodes, _ := readNodes(t, text); len(nodes) != 1 || nodes[0].Name != "n" || describeUse(nodes[0]) != want {
			t.Errorf("%s: got %+v, want %s", text, nodes, want)
		}
	}
}

func TestWhatANodeHas(t *testing.T) {
	nodes, _ := readNodes(t, vnode("a", "state = free / jobs = 1.s/0 / queue = gpu / has.ncpus = 16 / has.mem = 2049mb / has.ngpus = 2 / has.disk = 1gw / "+
		"has.fat = True / has.soft = cuda,mkl / has.rack = 12 / used.ncpus = 2 / used.mem = 1025kb / used.disk = 3mb / last_used_time = Tue Nov  1 19:26:39 2022")+
		vnode("b", "state = free / has.ncpus = 0 / has.disk = 5mb")+
		vnode("b[0]", "state = free / resv = R1.s / has.ncpus = 4 / has.disk = @b / has.soft = mkl / used.ncpus = 4")+
		vnode("b[1]", "state = free / has.ncpus = 4 / has.soft = mkl"))
	torque, _ := readNodes(t, stanza("c", "state = free / np = 8 / gpus = 2 / mics = 1 / properties = ib,fat / jobs = 0,2-3/7.s, 4/8[1].s / "+
		"status = totmem=4096kb,physmem=2048kb / gpu_status = gpu[1]=gpu_state=Exclusive;x,gpu[0]=gpu_state=Unallocated"))
	for i, want := range []string{
		"a map[cpus:16 disk:8192 gpu:2 memory:2049 rack:12] map[cpus:2 disk:3 memory:2] [gpu] [fat=True rack=12 soft=cuda soft=mkl]",
		"b map[cpus:8 disk:5] map[] [] [fat=False soft=mkl]",
		"c map[cpus:8 gpu:2 memory:2 mics:1 vmem:4] map[cpus:4 gpu:1] [] [fat ib]",
	} {
		n := append(nodes, torque...)[i]
		if got := fmt.Sprint(n.Name, " ", n.Size, n.Used, n.Partitions, n.Features); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	if want := time.Date(2022, 11, 1, 19, 26, 39, 0, time.Local); !nodes[0].IdleSince.Equal(want) || !nodes[1].IdleSince.IsZero() {
		t.Errorf("they are idle since %v and %v", nodes[0].IdleSince, nodes[1].IdleSince)
	}
}

func TestVnodesAreListedOnceAHostHasSeveral(t *testing.T) {
	s := newSite(t, config.Queue{}, map[string]string{
		"pbsnodes -a":  stanza("n", "ntype = PBS / state = <various> / resources_available.vnode = <various>"),
		"pbsnodes -av": vnode("n[0]", "state = free") + vnode("n[1]", "state = offline"),
	})
	for _, want := range []string{"pbsnodes <-a>\npbsnodes <-av>", "pbsnodes <-av>"} {
		nodes, err := s.Nodes(t.Context())
		if calls := s.calls(); err != nil || len(nodes) != 1 || nodes[0].Name != "n" || nodes[0].State != "free,offline" || calls != want {
			t.Errorf("%s gave %+v, %v", calls, nodes, err)
		}
	}
}
