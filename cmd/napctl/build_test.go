package main

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/napctl/napctl"
	"github.com/napctl/napctl/providers"
	_ "github.com/napctl/napctl/providers/providertest"
	"github.com/napctl/napctl/providers/wol"
)

// Storing the AWS SDK's EC2 client in a struct field or an interface would link all of its operations, which is over 30 MB.
// Go keeps the name of every linked function for stack traces, so the test also holds for a stripped binary.
func TestUnusedEC2OperationsAreNotLinked(t *testing.T) {
	t.Parallel()
	program, err := os.ReadFile(binary)
	must(t, err)
	for operation, want := range map[string]bool{"StartInstances": true, "RunInstances": false, "CreateVpc": false} {
		if linked := bytes.Contains(program, []byte("aws-sdk-go-v2/service/ec2.(*Client)."+operation)); linked != want {
			t.Errorf("the EC2 operation %s is linked: %t, want %t; see sdkClient in providers/ec2", operation, linked, want)
		}
	}
}

func TestMainRefusesAProviderThatItCannotOffer(t *testing.T) {
	t.Parallel()
	added, incomplete := wol.Kind(), wol.Kind()
	added.Name = "added"
	incomplete.Name, incomplete.New = "incomplete", nil
	cases := map[string][]providers.Kind{
		`two providers named "wol"`:          {wol.Kind()},
		`two providers named "added"`:        {added, added},
		"Options.Providers[1] is incomplete": {added, incomplete},
	}
	// Main exits, so each case runs this test again in a process of its own.
	const caseVariable = "NAPCTL_TEST_MAIN_CASE"
	if name := os.Getenv(caseVariable); name != "" {
		os.Args = []string{"napctl", "version"}
		napctl.Main(napctl.Options{Providers: cases[name]})
	}
	self, err := os.Executable()
	must(t, err)
	for message := range cases {
		s := siteFrom(t, t.TempDir())
		s.env = append(s.env, builtVariable+"="+binary, caseVariable+"="+message)
		s.prepareCommand(exec.Command(self, "-test.run=^"+t.Name()+"$")).launch().wantExit(1).wantText(message)
	}
}

func testCustomProvider(t *testing.T, dir string) {
	if testing.Short() {
		t.Skip("this builds a second napctl")
	}
	s, custom := siteFrom(t, dir), filepath.Join(t.TempDir(), "napctl")
	goTool := offlineGo(t, dir)
	goTool("test", "-count=1", "-v", "./...").wantText("--- PASS: TestConformance/OperationsReachOnlyTheirDevice")
	goTool("build", "-buildvcs=false", "-o", custom, ".")

	var coils [2]atomic.Bool
	board := " --var board=" + startRelayBoard(t, &coils)
	run := func(args string) *process {
		t.Helper()
		return s.prepareCommand(exec.Command(custom, strings.Fields(args+board)...)).launch().wantExit(0)
	}
	wantCoils := func(want ...bool) {
		t.Helper()
		wantEqual(t, "the coils", []bool{coils[0].Load(), coils[1].Load()}, want)
	}
	s.run(1, "apply --auto-approve"+board).wantText(`no provider "modbus"`)
	wantCoils(false, false)
	run("apply --auto-approve").wantText("Apply complete")
	wantCoils(true, false)
	run("probe camera --trace").wantText("[01 00 00 00 01] -> [01 01 01]")
	run("apply --auto-approve --all-off")
	wantCoils(false, false)
}

var (
	goVersionLine = regexp.MustCompile(`(?m)^go .*`)
	requirements  = regexp.MustCompile(`(?m)^require (\([^)]*\)|.*)\n`)
)

// offlineGo returns a function that runs the go command in a module that depends on nothing but this checkout.
//
// A user would first run `go mod tidy`, which needs the network. Here a temporary copy of the module's go.mod gets
// the checkout's Go version, requirements and go.sum. So the module builds from what is in the cache, whatever napctl requires.
func offlineGo(t *testing.T, moduleDir string) func(command string, args ...string) *process {
	read := func(dir, name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return string(text)
	}
	s := siteFrom(t, t.TempDir())
	mainMod := read(checkout, "go.mod")
	mod := goVersionLine.ReplaceAllString(read(moduleDir, "go.mod"), goVersionLine.FindString(mainMod))
	s.write("go.mod", mod+strings.Join(requirements.FindAllString(mainMod, -1), ""))
	s.write("go.sum", read(checkout, "go.sum"))
	s.env, s.buildTime = append(os.Environ(), "GOPROXY=off", "GOWORK=off"), 10*time.Minute
	return func(command string, args ...string) *process {
		t.Helper()
		flags := []string{"-C", moduleDir, command, "-mod=readonly", "-modfile=" + s.path("go.mod")}
		p := s.prepareCommand(exec.Command("go", append(flags, args...)...))
		p.cmd.Dir = ""
		return p.launch().wantExit(0)
	}
}

// startRelayBoard serves Modbus TCP's Read Coils and Write Single Coil on loopback, and returns its address.
func startRelayBoard(t *testing.T, coils *[2]atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		const functionAt, coilAt, valueAt, writeCoil = 7, 9, 10, 5
		frame := make([]byte, 12)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		coil := &coils[frame[coilAt]]
		if frame[functionAt] == writeCoil {
			coil.Store(frame[valueAt] != 0)
		} else {
			frame = append(frame[:5], 4, 1, 1, 1, map[bool]byte{true: 1}[coil.Load()])
		}
		_, _ = conn.Write(frame)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}
