package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"
)

const ailingSite = `
queue "slurm" {
  nodes         = "n4"
  jobs_command  = ["cat", "jobs.json"]
  nodes_command = ["cat", "nodes.json"]
}
notify "exec" { command = ["sh", "-c", "cat >> told"] }
`

// An unreadable scheduler, a manager whose sensor fails and a pending change each reach every place that shows problems.
func TestEachProblemIsInStatusTheMetricsTheHealthRouteAndNotify(t *testing.T) {
	t.Parallel()
	s := newSite(t, strings.Replace(quietManagers, "100000", "40", 1)+object("a", "n1")+ailingSite)
	s.run(0, "apply --auto-approve")
	s.write("draft.hcl", `demand "new" { needs = "n2" }`)
	daemon := s.start("manage --interval 1s").awaitText("msg=managing")
	subjects := map[string]string{"source": `queue "slurm"`, "manager": `manager "a"`, "pending_change": "configuration"}
	health := func() map[string]int {
		var answer struct{ Problems map[string]int }
		must(t, json.Unmarshal([]byte(s.call(200, "GET /v1/health", "")), &answer))
		return answer.Problems
	}
	await(t, "all three problems", func() bool { return len(health()) == len(subjects) })
	for kind, subject := range subjects {
		if health()[kind] != 1 {
			t.Errorf("the health route has %v, and no %s", health(), kind)
		}
		wantContains(t, s.call(200, "GET /metrics", ""), fmt.Sprintf("napctl_problems{kind=%q} 1\n", kind))
		s.run(0, "status").wantText(subject + ": ")
		s.run(0, "status --json").wantText(fmt.Sprintf(`"kind": %q`, kind))
		await(t, "the notification of "+subject, func() bool {
			return strings.Contains(strings.Join(s.lines("told"), ""), fmt.Sprintf(`"subject":%q`, "of "+subject))
		})
	}

	// The manager is soon lost. That is in the state, so cron and status see it with no daemon.
	s.awaitManager(managerStatus{Name: "a", Profile: "obey", State: "lost"})
	daemon.signal(syscall.SIGTERM).wantExit(0)
	s.run(0, "status").wantText(`manager "a": its sensor "wanted" cannot be read`, "Its last demand stays")
	s.run(0, "reconcile --metrics-file cron.prom")
	for kind := range subjects {
		wantContains(t, strings.Join(s.lines("cron.prom"), "\n"), fmt.Sprintf("napctl_problems{kind=%q} 1", kind))
	}

	s.write("wanted", "0")
	s.remove("draft.hcl")
	s.start("manage --interval 1s").awaitText("msg=managing")
	s.run(0, "manage start a")
	await(t, "only the scheduler's problem", func() bool { return maps.Equal(health(), map[string]int{"source": 1}) })
}
