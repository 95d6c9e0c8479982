package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/peer"
)

func TestUnixUsersShareASite(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		peer.Missing(t, "only root can run napctl as other users")
	}
	const users, admins = 64000, 64001
	s := newSite(t, `
settings {
  admin_group = 64001
  state_dir   = "state"
}
node "n[1-3]" {
  watts = 1
  power "exec" { env = { TOKEN = sensitive(file("secret")) } }
}`)
	s.write("secret", "only root reads this")
	must(t, os.Mkdir(s.path("state"), 0o700))
	must(t, os.Chown(s.path("state"), 0, users))
	for path, mode := range map[string]os.FileMode{
		filepath.Dir(binary): 0o755, filepath.Dir(s.dir): 0o755, s.dir: 0o755, s.path("main.hcl"): 0o644, s.path("state"): 0o770,
	} {
		must(t, os.Chmod(path, mode))
	}
	s.run(0, "apply")
	as := func(uid uint32, args string, groups ...uint32) *process {
		p := s.prepare(args)
		p.cmd.Dir, p.cmd.Env = "/", append(environment(), "NAPCTL_DIR="+s.dir)
		p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}}
		return p.launch()
	}
	const first, second, admin, outsider = 64010, 64011, 64012, 64013

	waiter := as(first, "request n1 --wait", users).awaitText("Waiting for the next `napctl reconcile`")
	s.run(0, "reconcile")
	waiter.wantExit(0).wantText("n1 is leased by uid 64010", "Ready.")

	as(second, "request n[1-2]", users).wantExit(1).wantText("n1 is leased by uid 64010", "Nothing was requested")
	as(second, "request n1 --shared", users).wantExit(1)
	as(second, "release n1", users).wantExit(1).wantText("only its holder or an administrator")
	as(second, "request n2 --owner root", users).wantExit(1).wantText("only an administrator")
	as(outsider, "request n2").wantExit(1).wantText("user 64013 has no permission")
	wantEqual(t, "the leased nodes", nodesOf(as(second, "status --cached --leased --json", users).wantExit(0)), []nodeStatus{{Name: "n1", Power: "on"}})

	as(first, "request n3 --shared", users).wantExit(0)
	as(second, "request n3 --shared", users).wantExit(0)
	as(first, "release n3", users).wantExit(0)
	as(admin, "release n1", users, admins).wantExit(0).wantText("Released n1.")
	s.run(0, "reconcile")
	s.wantOn("", "n3")
	s.run(0, "history n1 --action release").wantText("uid 64012", "lease 1 of uid 64010")
}
