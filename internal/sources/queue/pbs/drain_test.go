package pbs

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

func TestDrainAndResumeKeepTheAdministratorsNote(t *testing.T) {
	const resume, resumeRemembered = "resume", "resume a drain that has no mark"
	open := func(state, comment string) string {
		return vnode("n", "state = "+state+" / comment = "+comment+" / sharing = default_shared")
	}
	old := func(state, note string) string { return stanza("n", "state = "+state+" / note = "+note) }
	x := func(n int) string { return strings.Repeat("x", n) }
	for _, test := range []struct{ node, action, want string }{
		{old("free", ""), scheduler.PowerSaving, "<-o> <-N> <napctl: power saving>"},
		{old("free", "new disk; $HOME"), "DIMM swap", "<-o> <-N> <DIMM swap [napctl]; new disk; $HOME>"},
		{old("free", x(241)), "DIMM swap", "<-o> <-N> <DIMM [napctl]; " + x(241) + ">"},
		{old("free", x(245)), "DIMM swap", "<-o>"},
		{old("free", "n"), "DIMM swap", "<-o>"},
		{old("offline", "napctl: power saving; "+x(300)), resume, "<-c> <-N> <" + x(300) + ">"},
		{old("offline", "napctl: power saving; new disk"), "DIMM swap", "<-N> <DIMM swap [napctl]; new disk>"},
		{old("offline", "napctl: power saving"), scheduler.PowerSaving, ""},
		{old("free", "napctl: power saving; new disk"), resume, "<-N> <new disk>"},

		{open("free", x(57)), scheduler.PowerSaving, "<-o> <-C> <napctl: power saving; " + x(57) + ">"},
		{open("free", x(58)), scheduler.PowerSaving, "<-o> <-C> <power savi [napctl]; " + x(58) + ">"},
		{open("offline", "power savi [napctl]; "+x(58)), scheduler.PowerSaving, ""},
		{open("free", x(67)), "DIMM swap", "<-o> <-C> <D [napctl]; " + x(67) + ">"},
		{open("free", x(68)), "DIMM swap", "<-o>"},
		{open("offline", x(120)), resumeRemembered, "<-r>"},
		{open("offline", "D [napctl]; "+x(67)), resume, "<-r> <-C> <" + x(67) + ">"},
		{open("free", "one\n\ntwo"), "DIMM swap", "<-o> <-C> <DIMM swap [napctl]; one\n\ntwo>"},
		{open("down", "node down: communication closed"), "DIMM swap", "<-o> <-C> <DIMM swap [napctl]>"},
		{open("down", "node down: fan"), "DIMM swap", "<-o> <-C> <DIMM swap [napctl]; node down: fan>"},
	} {
		s := newSite(t, config.Queue{}, map[string]string{"pbsnodes -a": test.node})
		nodes, err := s.Nodes(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		s.calls()
		if test.action == resumeRemembered {
			nodes[0].Service = scheduler.DrainedByNapctl
		}
		if strings.HasPrefix(test.action, resume) {
			err = s.Resume(t.Context(), nodes[0])
		} else {
			err = s.Drain(t.Context(), nodes[0], test.action)
		}
		if test.want != "" {
			test.want = "pbsnodes " + test.want + " <--> <n>"
		}
		if got := s.calls(); err != nil || got != test.want {
			t.Errorf("%s%s: got %s, %v\nwant %s", test.node, test.action, got, err, test.want)
		}
	}
}

func TestAMarkFitsAndIsReadBackWheneverThereIsRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(most int, pieces ...string) (text string) {
		for range 1 + random.IntN(most) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 2000 {
		reason, note := text(60, "a", " ", "é", "語"), text(60, "a", "b", "c", "é", "; ", ",")
		if !openPBS.hasRoom(note) {
			continue
		}
		comment := openPBS.write(reason, note)
		_, gotNote, isMarked := openPBS.read(comment)
		if len(comment) > 79 || !utf8.ValidString(comment) || !isMarked || gotNote != note {
			t.Fatalf("%q and %q became %q", reason, note, comment)
		}
	}
}
