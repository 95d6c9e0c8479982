package metrics

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

func TestTheFileHoldsTheLastRunAndNoMore(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := t.TempDir()
	path := filepath.Join(dir, "napctl.prom")
	for _, c := range []struct {
		run  Run
		want string
	}{
		{Run{Time: time.Unix(1800000001, 0), Took: 1500 * time.Millisecond, ExitCode: 3, Paused: true, Fleet: &Fleet{
			On: 1, Off: 2, Unknown: 3, Degraded: 4, Held: 5, Leased: 6, UnmetDemands: 7, Hazards: 8,
			StepsDone: 9, StepsFailed: 10, Troubles: 11, PendingChange: true, Draw: 11500, AllOnDraw: 12000,
		}}, `napctl_all_on_draw_watts 12
napctl_degraded_nodes 4
napctl_draw_watts 11.5
napctl_hazards 8
napctl_held_nodes 5
napctl_last_run_duration_seconds 1.5
napctl_last_run_exit_code 3
napctl_last_run_steps{result="done"} 9
napctl_last_run_steps{result="failed"} 10
napctl_last_run_timestamp_seconds 1.800000001e+09
napctl_leased_nodes 6
napctl_nodes{power="off"} 2
napctl_nodes{power="on"} 1
napctl_nodes{power="unknown"} 3
napctl_paused 1
napctl_pending_change 1
napctl_troubles 11
napctl_unmet_demands 7
`},
		{Run{Time: time.Unix(60, 0), ExitCode: 1}, `napctl_last_run_duration_seconds 0
napctl_last_run_exit_code 1
napctl_last_run_timestamp_seconds 60
napctl_paused 0
`},
	} {
		if err := Write(path, c.run); err != nil {
			t.Fatal(err)
		}
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if problems, err := promlint.New(bytes.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
		samples := slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool { return line[0] == '#' })
		if got := strings.Join(samples, ""); got != c.want {
			t.Errorf("got\n%swant\n%s", got, c.want)
		}
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o644 {
			t.Errorf("the file is %v, %v", info, err)
		}
		if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
			t.Errorf("the directory has %v, %v", files, err)
		}
	}
}

func TestAFailureNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "napctl.prom")
	if err := Write(path, Run{}); err == nil || !strings.Contains(err.Error(), "cannot write the metrics to "+path) {
		t.Errorf("got %v", err)
	}
}
