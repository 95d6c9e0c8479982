package control

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
)

func TestHooksRunOnceAndOnlyWhenEveryDrainerHasAgreed(t *testing.T) {
	for drainTakes, want := range map[time.Duration]string{time.Second: "ran\n", time.Hour: ""} {
		hooks := []fleet.Hook{{Command: []string{"sh", "-c", "echo ran >>log"}, Timeout: time.Minute}}
		t.Run(drainTakes.String(), func(t *testing.T) {
			onVirtualClock(t, []fleet.Node{{Name: "a", Watts: 1, BeforeStop: hooks}}, allOf(0), func(t *testing.T, w *world) {
				f := w.addFarm("farm", 0)
				w.expectApply("on a")
				w.site.Demands, f.drainTakes = nil, drainTakes
				w.apply()
				if got, _ := os.ReadFile(filepath.Join(w.dir, "log")); string(got) != want || w.on["a"] != (want == "") {
					t.Errorf("the log is %q, and the node's power %v", got, w.on["a"])
				}
			})
		})
	}
}

func TestOnlyANodesOwnFaultCountsTowardsItsQuarantine(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world)
		want      string
	}{
		"it never comes on":          {func(*world) {}, "boot failed once"},
		"its device stops answering": {func(w *world) { w.dead["a"] = true }, ""},
		"its login is refused":       {func(w *world) { w.refusing["a"] = true }, ""},
		"its need goes down":         {func(w *world) { w.on["files"] = false }, ""},
		"its need cannot be read":    {func(w *world) { w.dead["files"] = true }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := []fleet.Node{{Name: "a", RunNeeds: allOf(1), Quarantine: fleet.Quarantine{After: 1}}, {Name: "files"}}
			onVirtualClock(t, nodes, allOf(0), func(t *testing.T, w *world) {
				w.on["files"], w.failsToStart["a"] = true, true
				time.AfterFunc(time.Second, func() {
					w.mu.Lock()
					defer w.mu.Unlock()
					c.meanwhile(w)
				})
				w.expectApply("on a")
				if got := w.observe().Records[0].Quarantine; got != c.want {
					t.Errorf("its quarantine is %q, want %q", got, c.want)
				}
			})
		})
	}
}
