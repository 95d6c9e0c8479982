package wrappers

import (
	"os"
	"strings"
	"testing"
)

func TestHostsInArguments(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"slurm.sh": "#!/bin/sh\n#SBATCH -J x --nodelist=\"n[1-2]\" # -w no\n\necho\n#SBATCH -w late\n",
		"pbs.sh":   "#PBS -l walltime=1:00:00,nodes=a:ppn=2+b+3:big\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	hostsOf := map[string]func([]string) []string{"ssh": SSHHosts, "scp": SCPHosts, "rsync": RsyncHosts, "sbatch": Sbatch.Hosts, "qsub": Qsub.Hosts}
	for line, want := range map[string]string{
		"ssh -V":                                       "",
		"ssh -vp 22 -oUser=x me@nas ls -l other":       "nas",
		"ssh -l other -J me@gate:2,g2 ssh://u@nas:2":   "gate g2 nas",
		"ssh nas -J gate -- uptime":                    "gate nas",
		"scp -P 22 ./a:b me@nas:x [::1]:y local":       "nas ::1",
		"scp scp://nas:2/x .":                          "nas",
		"rsync -av --chown u:g -e a:b dir/ nas::mod":   "nas",
		"rsync rsync://nas/mod /a:b":                   "nas",
		"sbatch --time 5 slurm.sh -w its-own":          "n1 n2",
		"sbatch --output pbs.sh --hold -w n4 slurm.sh": "n4",
		"sbatch -w n3 slurm.sh":                        "n3",
		"sbatch --nodes 2 --wrap hostname":             "",
		"qsub -N name pbs.sh":                          "a b",
		"qsub -l select=1:ncpus=2:host=c+2 pbs.sh":     "c",
	} {
		args := strings.Fields(line)
		if got := strings.Join(hostsOf[args[0]](args[1:]), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestJobIDs(t *testing.T) {
	got := []string{
		Sbatch.JobID("welcome\nSubmitted batch job 12\n"), Sbatch.JobID("13;cluster\n"), Sbatch.JobID("no 14 here"),
		Qsub.JobID("15.server.site\n"), Qsub.JobID("16[].server\n"),
	}
	if strings.Join(got, ",") != "12,13,,15,16" {
		t.Errorf("got %q", got)
	}
}
