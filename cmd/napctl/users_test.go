package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

const users, admins = 64000, 64001

// openToUsers lets every user run napctl and read the site's files.
func (s *site) openToUsers() {
	s.t.Helper()
	if os.Geteuid() != 0 {
		peer.Missing(s.t, "only root can run napctl as other users")
	}
	for path, mode := range map[string]os.FileMode{
		filepath.Dir(binary): 0o755, filepath.Dir(s.dir): 0o755, s.dir: 0o755, s.path("main.hcl"): 0o644, s.path("machines.hcl"): 0o644,
	} {
		must(s.t, os.Chmod(path, mode))
	}
}

// shareState also makes the directory "state", for the group users to write.
func (s *site) shareState() {
	s.t.Helper()
	s.openToUsers()
	must(s.t, os.Mkdir(s.path("state"), 0o700))
	must(s.t, os.Chown(s.path("state"), 0, users))
	must(s.t, os.Chmod(s.path("state"), 0o770))
}

func (s *site) as(uid uint32, args string, groups ...uint32) *process {
	p := s.prepare(args)
	p.cmd.Dir, p.cmd.Env = "/", append(environment(), "NAPCTL_DIR="+s.dir)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}}
	return p.launch()
}

func TestUnixUsersShareASite(t *testing.T) {
	t.Parallel()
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
	s.shareState()
	s.run(0, "apply")
	const first, second, admin, outsider = 64010, 64011, 64012, 64013

	waiter := s.as(first, "request n1 --wait", users).awaitText("Waiting for the next `napctl reconcile`")
	s.run(0, "reconcile")
	waiter.wantExit(0).wantText("n1 is leased by uid 64010", "Ready.")

	s.as(second, "request n[1-2]", users).wantExit(1).wantText("n1 is leased by uid 64010", "Nothing was requested")
	s.as(second, "request n1 --shared", users).wantExit(1)
	s.as(second, "release n1", users).wantExit(1).wantText("only its holder or an administrator")
	s.as(second, "request n2 --owner root", users).wantExit(1).wantText("only an administrator")
	s.as(outsider, "request n2").wantExit(1).wantText("user 64013 has no permission")
	wantEqual(t, "the leased nodes", nodesOf(s.as(second, "status --cached --leased --json", users).wantExit(0)), []nodeStatus{{Name: "n1", Power: "on"}})

	s.as(first, "request n3 --shared", users).wantExit(0)
	s.as(second, "request n3 --shared", users).wantExit(0)
	s.as(first, "release n3", users).wantExit(0)
	s.as(admin, "release n1", users, admins).wantExit(0).wantText("Released n1.")
	s.run(0, "reconcile")
	s.wantOn("", "n3")
	s.run(0, "history n1 --action release").wantText("uid 64012", "lease 1 of uid 64010")
}

// sharedSite has n1 on for a demand. Its state is named in full, so a copy of the files has the same one.
func sharedSite(t *testing.T, setting string) *site {
	t.Helper()
	s := newSite(t, "")
	s.shareState()
	s.write("main.hcl", fmt.Sprintf(`
settings {
  state_dir = %q
  %s
}
node "n[1-3]" {
  power "exec" {}
}
demand "work" { needs = "n1" }
`, s.path("state"), setting))
	s.run(0, "apply --auto-approve")
	return s
}

// ownSite is a directory of a user's own on the same state. Its nodes are on, and reading one leaves the file "ran" there.
func (s *site) ownSite(uid int) *site {
	own := &site{t: s.t, dir: s.path("own")}
	must(s.t, os.Mkdir(own.dir, 0o755))
	must(s.t, os.Chown(own.dir, uid, uid))
	own.write("main.hcl", fmt.Sprintf(`
settings { state_dir = %q }
node "n[1-3]" {
  always_on = true
  power "exec" {
    status    = ["touch", %q]
    off_codes = [3]
    on        = ["true"]
    off       = ["true"]
  }
}`, s.path("state"), own.path("ran")))
	must(s.t, os.Chmod(own.path("main.hcl"), 0o644))
	return own
}

const notAnAdministrator = "only root, the owner of that directory and the members of admin_group may apply"

func TestAUserOfASharedStateCannotApplyToIt(t *testing.T) {
	t.Parallel()
	const user = 64010
	s := sharedSite(t, "")
	own := s.ownSite(user)
	s.write("export.json", s.run(0, "state export").stdout.String())
	must(t, os.Chmod(s.path("export.json"), 0o644))
	for _, command := range []string{"apply --auto-approve", "apply --auto-approve --target n1", "apply --auto-approve --all-off", "state import --force " + s.path("export.json")} {
		own.as(user, command, users).wantExit(1).wantText(notAnAdministrator)
	}
	s.as(user, "apply --auto-approve", users).wantExit(1).wantText(notAnAdministrator)

	// The user fills a state of their own from the export, in a directory that has used the site's.
	own.as(user, "history", users).wantExit(0)
	own.write("main.hcl", `node "n[1-3]" { always_on = true }`)
	own.as(user, "state import "+s.path("export.json"), users).wantExit(0)

	// A deployment deletes napctl's files beside the configuration, and then breaks that.
	s.remove(".napctl-state.json")
	s.run(0, "reconcile")
	s.write("main.hcl", "node {")
	s.as(user, "request n2", users).wantExit(0)
	s.run(0, "reconcile")
	s.wantOn("", "n1", "n2")
}

func TestCronRunsNoCommandOfAUserWhoWritesTheState(t *testing.T) {
	t.Parallel()
	const user = 64010
	s := sharedSite(t, "")
	own := s.ownSite(user)
	s.remove("state/accepted-by")
	s.run(0, "status").wantText("does not show that an administrator accepted")

	// This leaves in the directory what a user could write there with a napctl that has no check.
	must(t, os.Chown(s.path("state"), user, users))
	own.as(user, "apply --auto-approve", users).wantExit(0)
	must(t, os.Chown(s.path("state"), 0, users))
	s.write("state/admin-group", fmt.Sprintf("admin_group %d\n", user))
	must(t, os.Chown(s.path("state/admin-group"), user, user))
	own.remove("ran")
	for _, command := range []string{"reconcile", "status", "stop n1 --auto-approve", "manage"} {
		s.run(1, command).wantText("does not show that an administrator accepted", "the files differ from it: node")
	}

	// An emergency takes the files, whether it finds the user's configuration in the state or in the local copy.
	s.run(0, "apply --all-off --emergency").wantText("the shutdown goes by the files", "n1: off")
	s.touch("n1.on")
	must(t, os.Rename(s.path("state/state.db"), s.path("state.db")))
	s.run(0, "apply --all-off --emergency").wantText("the shutdown goes by the files", "n1: off")
	must(t, os.Rename(s.path("state.db"), s.path("state/state.db")))

	s.run(0, "apply --auto-approve")
	s.run(0, "unpause")
	s.run(0, "reconcile")
	s.wantOn("", "n1")
	if _, err := os.Stat(own.path("ran")); err == nil {
		t.Error("root has run the user's command")
	}
}

func TestAdministratorsMayApplyFromAnyCheckout(t *testing.T) {
	t.Parallel()
	const member, owner = 64012, 64013
	for uid, groups := range map[uint32][]uint32{member: {users, admins}, owner: {users}} {
		s := sharedSite(t, fmt.Sprint("admin_group = ", admins))
		must(t, os.Chown(s.path("state"), owner, users))
		own := s.ownSite(int(uid))
		own.as(uid, "apply --auto-approve", groups...).wantExit(0)
		own.remove("ran")
		s.run(0, "reconcile")
		_, err := os.Stat(own.path("ran"))
		must(t, err)
	}
}

func TestAGroupThatWritesTheFilesAndTheirStateMayApply(t *testing.T) {
	t.Parallel()
	s := sharedSite(t, "")
	must(t, os.Chown(s.dir, 0, users))
	must(t, os.Chmod(s.dir, 0o775))
	s.as(64010, "apply --auto-approve", users).wantExit(0)
}

func TestOnlyTheSitesOwnFilesAreFollowed(t *testing.T) {
	t.Parallel()
	const user, owner = 64010, 64013
	s := sharedSite(t, "changes_need_apply = false")
	must(t, os.Chown(s.path("state"), owner, users))
	config := strings.Join(s.lines("main.hcl"), "\n")
	copied := siteFrom(t, "testdata/machines")
	copied.write(".napctl-state.json", strings.Join(s.lines(".napctl-state.json"), "\n"))
	copied.write("main.hcl", strings.Replace(config, `"n1"`, `"n2"`, 1))
	copied.touch("n1.on")
	copied.run(0, "reconcile")
	copied.wantLog()

	// A user's run accepts no edit. The owner's does, and root trusts that.
	s.write("main.hcl", config+`
demand "more" { needs = "n1" }`)
	s.as(user, "reconcile", users).awaitEnd()
	s.as(user, "status", users).wantExit(0).wantText(`demand "more" was added`)
	s.as(owner, "reconcile", users).wantExit(0)
	s.write("main.hcl", "node {")
	s.run(0, "apply --all-off --emergency").wantText("n1: off")
}
