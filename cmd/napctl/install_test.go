package main

import (
	"debug/elf"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/internal/testing/peer"
)

const installingPage = "docs/guides/installing.md"

// TestInstalling follows that page as root, from a new repository, on a system whose changes vanish with the test.
func TestInstalling(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"git", "dpkg", "man", "systemctl", "systemd-analyze"} {
		peer.Program(t, program)
	}
	if !strings.Contains(os.Getenv("GOFLAGS"), "-trimpath") || os.Getenv("CGO_ENABLED") != "0" {
		peer.Missing(t, "this needs CGO_ENABLED=0 and GOFLAGS=-trimpath, or the package's build would compile every library again")
	}
	if !peer.Isolate(t, builtVariable+"="+binary) {
		return
	}
	s, gobin := siteFrom(t, t.TempDir()), t.TempDir()
	s.buildTime = 8 * time.Minute
	s.env = append(append(os.Environ(), environment()...),
		"PATH=/usr/bin:"+os.Getenv("PATH"), "GOBIN="+gobin, "GOPROXY=off", "SYSTEMD_OFFLINE=1")
	shell := func(typed string) *process {
		t.Helper()
		return s.startShell(typed).wantExit(0)
	}
	// /run is emptied so that nothing can find the machine's own systemd.
	if s.startShell(`mount -t tmpfs tmpfs /run && for dir in /etc /usr /var; do
		mkdir -p /run/upper$dir /run/work$dir && mount -t overlay overlay -o lowerdir=$dir,upperdir=/run/upper$dir,workdir=/run/work$dir $dir || exit
	done; echo mounted`).awaitEnd().stdout.String() != "mounted\n" {
		peer.Missing(t, "this needs the right to mount overlays")
	}
	s.copyIn(".")
	commit := strings.TrimSpace(shell("git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test && git rev-parse HEAD").stdout.String())
	p := readPage(t, installingPage)
	p.standIn(t, "amd64", runtime.GOARCH)
	s.follow(p)

	shell("test ! -e /usr/bin/napctl && test -e /etc/napctl/site.hcl && dpkg --purge napctl && rm -r /etc/napctl")
	shell("dpkg -i dist/napctl_*.deb")
	for _, napctl := range []string{"/usr/bin/napctl", gobin + "/napctl"} {
		shell(fmt.Sprintf("cd %s && %s version && %[2]s init && %[2]s apply --auto-approve", t.TempDir(), napctl)).wantText("commit "+commit, "Apply complete")
	}
	program, err := elf.Open("/usr/bin/napctl")
	must(t, err)
	defer program.Close()
	if program.Section(".interp") != nil {
		t.Error("the packaged binary is not static")
	}
	shell("stat -c %a /etc/default/napctl").wantText("600")
	shell("MANWIDTH=1000 man napctl").wantText("*.hcl", "napctl-plan(1)")
	shell("man napctl-state-export").wantText("--no-history", "> snapshot.json")
	shell("cd /usr/share && grep -l napctl bash-completion/completions/napctl zsh/vendor-completions/_napctl fish/vendor_completions.d/napctl.fish | wc -l").wantText("3")
	shell("tar -tf dist/*.tar.gz").wantText("bin/napctl\n", "share/doc/napctl/docs/guides/tutorial.md\n")
	shell("cat /usr/share/doc/napctl/third-party-licences").wantText("hashicorp/hcl", "Mozilla Public License")
	if complaints := shell("systemd-analyze verify /lib/systemd/system/napctl*").printed(); strings.Contains(complaints, "napctl") {
		t.Errorf("systemd finds fault with the units:\n%s", complaints)
	}

	// No systemd runs here, so the shell runs each unit's command.
	commandOf := func(unit string) string {
		text, err := os.ReadFile("/lib/systemd/system/" + unit)
		must(t, err)
		return ". /etc/default/napctl && exec " + string(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindSubmatch(text)[1])
	}
	shell("napctl init /etc/napctl && napctl -C /etc/napctl apply --auto-approve --target switch")
	shell(commandOf("napctl-reconcile.service")).wantText("files: on")
	s.startShell(commandOf("napctl.service")).awaitText("msg=managing")
	shell("napctl -C /etc/napctl request 'worker[1-4]' --wait").wantText("Waiting for `napctl manage`", "Ready.")
}
