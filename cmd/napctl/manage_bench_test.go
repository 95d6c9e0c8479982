package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var managerCycles = flag.Int("cycles", 10_000, "how many periods each manager of BenchmarkManage runs")

// Each system changes its mind at an interval of its own, from 31 to 129 s, so that rounds never cease.
const managedRooms = `
node "leaf[1-10]" {
  watts = 150
  power "sim" {}
}
node "r[1-10]s[1-99]n[1-10],r[1-10]s100n[1-9]" {
  watts     = 200
  run_needs = "leaf${each.numbers[0]}"
  power "sim" {}
}
node "probe" {
  watts = 1
  power "exec" {}
}
mo_class "system" { properties = { turn = 0 } }
mo_class "room" {}
am_class "system" {
  manages = ["system"]
  profile = "swing"
  period  = "20ms"
}
am_class "room" {
  manages = ["room"]
  profile = "watch"
  period  = "20ms"
}
topology {
  hierarchy {
    over  = "room"
    under = "system"
  }
}
profile "swing" { policies = ["rest", "swing", "report"] }
profile "watch" { policies = ["watch"] }
policy "swing" {
  on = ["start", "turn"]
  do = [keep_awake(sensor.nodes_wanted == 2 ? 3 : 2), send("parent", "swung")]
}
policy "report" {
  when = sensor.nodes_on > sensor.nodes || sensor.watts > 5000
  do   = send("parent", "swung")
}
policy "watch" {
  on   = ["timer", "swung"]
  when = children_sum("nodes_on") > 900
  do   = set_profile("children", "swing")
}
`

// BenchmarkManage runs the daemon on 10,000 nodes under 1,000 managers, and makes requests all the while.
// "late/early" is the median of a memory in the last tenth of the cycles, over that in the third. By then every system has asked for nodes.
func BenchmarkManage(b *testing.B) {
	config := managedRooms + "policy \"rest\" {\non = [\"start\", \"turn\"]\ndo = "
	for turn := 1; turn <= 99; turn++ {
		config += fmt.Sprintf(`property.turn == %d ? set_timer("turn", "%ds") : `, turn, 30+turn)
	}
	config += "[]\n}\n"
	for room := 1; room <= 10; room++ {
		config += fmt.Sprintf("mo \"r%d\" { class = \"room\" }\n", room)
		for system := 1; system <= 99; system++ {
			config += fmt.Sprintf("mo \"r%ds%d\" {\nclass = \"system\"\nparent = \"r%[1]d\"\nnodes = \"r%[1]ds%[2]dn[1-10]\"\nproperties = { turn = %d }\n}\n", room, system, system)
		}
	}
	for b.Loop() {
		s := newSite(b, config)
		s.run(0, "apply --auto-approve")
		daemon := s.start("manage").awaitText("msg=managing")
		var (
			heap, resident [10][]float64
			delays         []float64
		)
		for began := time.Now(); ; time.Sleep(2 * time.Second) {
			metrics := s.call(200, "GET /metrics", "")
			tenth := int(10 * metric(b, metrics, "napctl_manager_cycles_total") / float64(1000**managerCycles))
			if tenth >= len(heap) {
				b.ReportMetric(time.Since(began).Seconds(), "run-s")
				b.ReportMetric(metric(b, metrics, `napctl_steps_total{result="done"}`), "steps")
				break
			}
			heap[tenth] = append(heap[tenth], metric(b, metrics, "napctl_live_heap_bytes"))
			resident[tenth] = append(resident[tenth], metric(b, metrics, "process_resident_memory_bytes"))
			if _, err := os.Stat(s.path("probe.on")); err != nil && tenth > 0 {
				delays = append(delays, s.delayOfARequest().Seconds())
			}
		}
		daemon.signal(syscall.SIGTERM).wantExit(0)
		usage, _ := daemon.cmd.ProcessState.SysUsage().(*syscall.Rusage)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
		b.ReportMetric(median(heap[9])/1e6, "heap-MB")
		b.ReportMetric(median(heap[9])/median(heap[2]), "heap-late/early")
		b.ReportMetric(median(resident[9])/median(resident[2]), "resident-late/early")
		b.ReportMetric(float64(len(delays)), "requests")
		b.ReportMetric(median(delays), "median-first-step-s")
		b.ReportMetric(slices.Max(delays), "worst-first-step-s")
	}
}

// delayOfARequest runs from the launch of `napctl request` until the machine has its command.
func (s *site) delayOfARequest() time.Duration {
	s.write("log", "")
	began := time.Now()
	request := s.start("request probe")
	s.awaitLine("log", "begin on probe")
	delay := time.Since(began)
	request.wantExit(0)
	s.awaitLine("log", "end on probe")
	s.run(0, "release probe")
	return delay
}

func metric(b *testing.B, metrics, name string) float64 {
	b.Helper()
	_, rest, _ := strings.Cut(metrics, "\n"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	must(b, err)
	return value
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
