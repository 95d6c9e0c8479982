package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/napctl/napctl/internal/testing/peer"
)

// preparations give a page what it takes its reader to have.
var preparations = map[string]func(*site, *page){
	"README.md": func(s *site, p *page) {
		s.copyIn("examples")
		p.standIn(s.t, "go run ./cmd/napctl", "napctl")
	},
	"docs/guides/tutorial.md": func(s *site, p *page) {
		bmc := peer.StartBMC(s.t, peer.BMCOptions{On: true})
		p.standIn(s.t, "192.0.2.101", bmc.Address, `"admin"`, `"`+bmc.Username+`"`, "=example", "="+bmc.Password)
	},
	"docs/guides/cron.md": func(s *site, p *page) {
		p.standIn(s.t, "-g napctl", "-g $(id -g)", "/var/lib/napctl", s.path("state"))
	},
	"docs/guides/daemon.md": func(s *site, p *page) {
		p.standIn(s.t, "-o napctl", "-o $(id -u)", "/var/lib/napctl", s.path("state"), "/etc/napctl", s.t.TempDir())
	},
	"docs/reference/api.md": func(s *site, p *page) {
		peer.Program(s.t, "curl")
		peer.Program(s.t, "openssl")
		writeLoopbackCertificate(s)
		s.write(".curlrc", "silent\nfail-with-body\n")
		s.env = append(s.env, "CURL_HOME="+s.dir)
		p.standIn(s.t, "--listen :8490", "--listen 127.0.0.1:0")
	},
	"docs/reference/dashboard.md": func(s *site, p *page) {
		peer.Program(s.t, "openssl")
		p.standIn(s.t, ":8490", ":0")
	},
	"docs/guides/high-availability.md": func(s *site, p *page) {
		p.standIn(s.t, `etcd1:2379", "etcd2:2379", "etcd3:2379`, peer.StartEtcd(s.t, 1).Endpoints[0])
	},
	"docs/concepts/state.md": func(s *site, _ *page) {
		peer.Program(s.t, "etcdctl")
		s.env = append(s.env, "ETCDCTL_ENDPOINTS="+peer.StartEtcd(s.t, 1).Endpoints[0])
	},
	"docs/guides/importing.md": func(s *site, p *page) {
		s.write("inventory.csv", p.blocks("csv")[0])
		s.write("slurm.conf", "NodeName=n[1-4] CPUs=8\n")
		must(s.t, os.Mkdir(s.path("clusternap"), 0o700))
		s.write("clusternap/nodes.conf", "define node {\nname: head\nrun_dependencies: head\n}\n")
		p.standIn(s.t, "/etc/slurm/", "", "/opt/ClusterNap/config", "clusternap")
	},
	"docs/guides/learning.md": func(s *site, _ *page) {
		s.remove("watts.json")
	},
	"docs/guides/simulating.md": func(s *site, _ *page) {
		s.write("jobs.swf", twoJobs)
	},
	"docs/reference/python.md":  preparePython,
	"docs/reference/figures.md": prepareFigures,
}

const twoJobs = "1 0 0 600 2 -1 -1 2 900 -1 1 1 1 1 1 1 -1 -1\n2 3600 0 600 4 -1 -1 4 900 -1 1 1 1 1 1 1 -1 -1\n"

func (s *site) copyIn(dir string) {
	must(s.t, os.CopyFS(s.path(dir), sources{os.DirFS(filepath.Join(checkout, dir))}))
}

func preparePython(s *site, p *page) {
	peer.Program(s.t, "python3")
	s.copyIn("clients")
	s.write("site.hcl", `node "worker[1-8],gpu[01-02]" {`+"\n"+`power "sim" {}`+"\n}")
	s.write("flow.json", strings.ReplaceAll(p.blocks("json")[0], `"ssh"`, `"echo"`))
	s.write("clients/python/first.py", strings.ReplaceAll(p.blocks("python")[0], "/etc/napctl", s.dir))
	s.run(0, "apply")
	s.manage("")
	s.startShell("python3 clients/python/first.py").wantExit(0).wantText("are ready")
	p.standIn(s.t, "/etc/napctl", s.dir)
}

// prepareFigures makes up a few rows under the name of each public data set. So the commands are run, and the figures are not repeated.
func prepareFigures(s *site, p *page) {
	s.copyIn("examples")
	const thesisJobs = "1 60 50 1 30\n5 80 100 1 0\n"
	for name, content := range map[string]string{
		"hpc-replay/NASA-iPSC-1993-3.1-cln.swf": twoJobs,
		"hpc-replay/HPC2N-2002-excerpt.swf":     twoJobs,
		"vm-replay/planetlab-20110303.csv":      "vm,t0,t300\na,10,20\nb,30,5\n",
		"thesis-one-manager/18HourLog.txt":      "0 10\n1 20\n",
		"thesis-peers/18HourLog.txt":            "0 10\n1 20\n",
		"thesis-hierarchy/hpc-172.txt":          thesisJobs,
		"thesis-hierarchy/hpc-737.txt":          thesisJobs,
	} {
		s.write("examples/"+name, content)
	}
	p.standIn(s.t, "seed=101,102,103,104,105", "seed=101 --var requests=40")
}
