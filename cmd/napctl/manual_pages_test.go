package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/testing/peer"
)

const (
	awsPage   = "docs/guides/aws-office-hours.md"
	slurmPage = "docs/guides/slurm-cluster.md"

	// packagedExamples is where the Debian package puts the examples.
	packagedExamples = "/usr/share/doc/napctl/examples"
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
	"docs/guides/change-control.md": func(s *site, p *page) {
		peer.Program(s.t, "git")
		s.copyIn("examples")
		s.env = append(s.env, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@localhost")
		p.standIn(s.t, packagedExamples, s.path("examples"), "-C /etc/napctl", "-C "+s.path("site"))
	},
	"docs/guides/ups-shutdown.md": func(s *site, p *page) {
		s.copyIn("examples")
		// The example's devices are simulated already, so it needs no edit.
		p.standIn(s.t, packagedExamples, s.path("examples"), "$ editor ", "$ test -w ")
	},
	"docs/guides/home-lab.md":   prepareHomeLab,
	awsPage:                     prepareAWS,
	slurmPage:                   prepareSlurm,
	"docs/reference/python.md":  preparePython,
	"docs/reference/figures.md": prepareFigures,
}

const twoJobs = "1 0 0 600 2 -1 -1 2 900 -1 1 1 1 1 1 1 -1 -1\n2 3600 0 600 4 -1 -1 4 900 -1 1 1 1 1 1 1 -1 -1\n"

func (s *site) copyIn(dir string) {
	must(s.t, os.CopyFS(s.path(dir), sources{os.DirFS(filepath.Join(checkout, dir))}))
}

// prepareHomeLab has the reader's edit put simulated devices, which are on, in place of the example's devices and checks.
// Only the access point keeps its block, and is switched by a real snmpd.
func prepareHomeLab(s *site, p *page) {
	s.copyIn("examples")
	example := readPage(s.t, "examples/home-lab/site.hcl")
	pdu := peer.StartPDU(s.t, peer.PDUOptions{On: true})
	example.standIn(s.t, "192.0.2.2", pdu.Address, `"poe"`, `"apc"`, "outlet    = 5", "outlet = 1")
	file, diagnostics := hclwrite.ParseConfig([]byte(example.text), example.name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		s.t.Fatal(diagnostics)
	}
	nas := file.Body().FirstMatchingBlock("node", []string{"nas"}).Body()
	for _, block := range nas.Blocks() {
		nas.RemoveBlock(block)
	}
	nas.AppendNewBlock("power", []string{"sim"}).Body().SetAttributeValue("initial", cty.StringVal("on"))
	s.write("edited", string(file.Bytes()))
	p.standIn(s.t, packagedExamples, s.path("examples"), "$ editor ", "$ cp "+s.path("edited")+" ", `"example"`, `"`+pdu.Community+`"`)
}

// prepareAWS gives the reader one running instance with the tag, in moto.
func prepareAWS(s *site, p *page) {
	ec2 := peer.StartEC2(s.t)
	id := ec2.Create(s.t, 1)[0]
	ec2.Tag(s.t, id, map[string]string{"Schedule": "office-hours"})
	ec2.SetOn(s.t, id, true)
	s.env = append(s.env, ec2.Env()...)
	p.standIn(s.t, "i-0123456789abcdef0", id)
}

// prepareSlurm gives the reader a running cluster of three nodes behind BMCs, with no power saving yet.
func prepareSlurm(s *site, p *page) {
	slurm := peer.StartSlurm(s.t, peer.SlurmNodes("n", 3, 17000, ""), "")
	s.env = append(s.env, "SLURM_CONF="+slurm.Conf)
	var bmc *peer.BMC
	var addresses []string
	for _, node := range []string{"n1", "n2", "n3"} {
		bmc = peer.StartBMC(s.t, peer.BMCOptions{On: true})
		slurm.Attach(node, bmc.Power)
		addresses = append(addresses, fmt.Sprintf("%s = %q", node, bmc.Address))
	}
	await(s.t, "the nodes to be idle", func() bool { return slurm.Run("sinfo", "-ho", "%T") == "idle" })

	// The example's own files are installed. They name the test's directories, and log to a file in place of syslog.
	dir := s.t.TempDir()
	must(s.t, os.Mkdir(s.path("slurm"), 0o700))
	for _, name := range []string{"napctl-resume", "napctl-suspend", "napctl-fail"} {
		script := readPage(s.t, "examples/slurm/"+name)
		script.standIn(s.t, "napctl -C /etc/napctl", "SLURM_CONF="+slurm.Conf+" "+binary+" -C "+dir, "logger -t napctl", "cat >>"+dir+"/log")
		s.write("slurm/"+name, script.text)
	}
	settings := readPage(s.t, "examples/slurm/power.conf")
	settings.standIn(s.t, "/etc/napctl", dir, "SuspendTimeout=300", "SuspendTimeout=20")
	s.write("slurm/power.conf", settings.text)
	s.t.Cleanup(func() {
		log, _ := os.ReadFile(dir + "/log")
		s.t.Logf("Slurm's calls printed:\n%s", log)
	})
	p.standIn(s.t, packagedExamples, s.dir, "/etc/napctl", dir, "/etc/slurm/slurm.conf", slurm.Conf,
		"-g slurm", "-g $(id -g)", "systemctl restart slurmctld", "scontrol reconfigure",
		`"${each.name}-bmc"`, "{ "+strings.Join(addresses, ", ")+" }[each.name]",
		`"admin"`, `"`+bmc.Username+`"`, "'example'", "'"+bmc.Password+"'")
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
