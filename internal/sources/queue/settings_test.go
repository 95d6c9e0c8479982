package queue

import (
	"strings"
	"testing"
)

func TestSlurmConfIsCheckedAgainstTheSite(t *testing.T) {
	const right = `SelectType = select/cons_tres
ResumeProgram = /bin/resume
SuspendProgram = /bin/suspend
ResumeFailProgram = /bin/fail
SuspendTime = 600 sec
ResumeTimeout = 600 sec
JobRequeue = 1
PrivateData = none
SuspendExcNodes = login1
`
	r := newRig(t, "slurm", strings.Replace(unlikeNodes, `queue "slurm" {`, "queue \"slurm\" {\npower_save = true", 1))
	r.listNodes(append(unlikeListing, "login1", `"partitions": "login"`)...)
	warnings := func(conf, partition string) string {
		r.write("config.txt", right+conf)
		r.write("partitions.txt", "PartitionName=login Nodes=login1\nPartitionName=cpu Nodes=a[1-5] "+partition)
		return strings.Join(r.CheckSettings(t.Context(), r.judged()), "\n")
	}
	for _, c := range []struct{ conf, partition, want string }{
		{"", "", ""},
		{"ResumeTimeout = 180 sec", "", "ResumeTimeout is 180 seconds, and starting a[1-5],g1,t1 with all that they need takes 180"},
		{"", "ResumeTimeout=120", "ResumeTimeout is 120 seconds, and starting a[1-5] with"},
		{"JobRequeue = 0", "", "JobRequeue is 0"},
		{"PrivateData = jobs,usage", "", "PrivateData hides other users' jobs"},
		{"ResumeFailProgram = (null)", "", "has no ResumeFailProgram"},
		{"SuspendTime = INFINITE", "", "Slurm suspends none of its nodes"},
		{"SuspendExcNodes = (null)", "", "Slurm may suspend login1, and napctl may not, since they are in no queue block"},
		{"SuspendExcNodes = login1:1", "", "Slurm may suspend login1"},
		{"SuspendExcNodes = (null)\nSuspendExcParts = login", "", ""},
	} {
		if got := warnings(c.conf, c.partition); !strings.Contains(got, c.want) || strings.Contains(got, "\n") || c.want == "" && got != "" {
			t.Errorf("%s%s: got %q, want %q", c.conf, c.partition, got, c.want)
		}
	}

	r.PowerSave = false
	if got := warnings("SuspendExcNodes = a[1-5],g1", ""); !strings.Contains(got, "Slurm's own power saving may suspend t1, which napctl switches by itself") {
		t.Errorf("with both modes at once: got %q", got)
	}
}
