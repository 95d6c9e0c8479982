package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers/all"
)

func redfishNode(name string, bmc *peer.Redfish) string {
	return fmt.Sprintf(`
node %q {
  power "redfish" {
    address    = %q
    username   = %q
    password   = %q
    pin_sha256 = %q
  }
}
`, name, bmc.Address, bmc.Username, bmc.Password, bmc.Fingerprint)
}

const (
	getSystem = "GET /redfish/v1/Systems/1"
	postReset = "POST /redfish/v1/Systems/1/Actions/ComputerSystem.Reset"
)

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestProbeReadsOnlyItsNodesAndWarnsAsValidateDoes(t *testing.T) {
	t.Parallel()
	bmc := peer.StartRedfish(t, "1")
	bmc.Handle(getSystem, answering(200, `{"PowerState": "On", "Model": "Racker 9000", "UUID": "01234567-89ab-cdef-0123-456789abcdef",
		"Links": {"Chassis": [{"@odata.id": "/box"}]}, "Actions": {"#ComputerSystem.Reset": {"target": "/reset", "ResetType@Redfish.AllowableValues": ["On", "ForceOff"]}}}`))
	bmc.Handle("GET /box", answering(200, `{"Power": {"@odata.id": "/power"}}`))
	bmc.Handle("GET /power", answering(200, `{"PowerControl": [{"PowerConsumedWatts": 212}]}`))
	s := newSite(t, redfishNode("server", bmc)+`
node "other" {
  power "exec" {}
}
node "script" {
  power "exec" { off = ["./missing"] }
  ready "exec" { command = ["false"] }
  idle "exec" { command = ["./missing"] }
}
`)
	s.touch("script.on")
	warnings := []string{"a shutdown will fail", "the off command will fail", "a start may time out", "nothing tells whether it is idle"}
	probe := s.run(0, "probe server,script").wantText(warnings...).
		wantText("Racker 9000", "On, ForceOff", "01234567-89ab-cdef-0123-456789abcdef", "212 W, from /power", "2 answered, 0 failed, 4 warnings")
	if strings.Contains(probe.printed(), "GET ") {
		t.Error("a trace was shown unasked")
	}
	s.run(0, "validate --connect server script").wantText(warnings...)
	if trace := s.run(0, "probe server --trace").printed(); !regexp.MustCompile(`\d\.\d{3}s +[\d.]+ms +server +redfish +` + getSystem + ` -> 200 OK`).MatchString(trace) {
		t.Errorf("the trace is:\n%s", trace)
	}
	if slices.Contains(s.lines("probes"), "status other") || slices.ContainsFunc(bmc.Requests(), func(r string) bool { return !strings.HasPrefix(r, "GET ") }) {
		t.Errorf("the machines were asked %q, and the BMC %q", s.lines("probes"), bmc.Requests())
	}
	s.wantLog()

	s.touch("other.garbled")
	s.run(1, "probe other --save report.json").wantText("failed (answer)")
	wantContains(t, strings.Join(s.lines("report.json"), "\n"), `"fault": "answer"`)
	s.run(1, "probe other --save main.hcl").wantText("--save must name neither")
	s.run(1, "probe othre").wantText("did you mean other?")
	s.run(1, "validate server").wantText("only with --connect")
}

func TestStatusOfANodeReadsOnlyWhatItNeeds(t *testing.T) {
	t.Parallel()
	s := newSite(t, `
node "supply,storage,other,dependent" {
  run_needs = each.name == "dependent" ? ["server"] : []
  power "exec" {}
  ready "exec" { command = ["sh", "machine.sh", "ready", each.name] }
}
node "server" {
  powered_by = "supply"
  run_needs  = "storage"
  power "exec" {}
}
`)
	s.touch("supply.on", "storage.on", "other.on", "server.on")
	s.run(0, "apply --auto-approve")
	check := func() {
		t.Helper()
		s.remove("storage.on")
		// A daemon that has just started may be reading every node for itself.
		await(t, "a status that reads only the server, its supply and its storage", func() bool {
			s.remove("probes")
			s.run(0, "status server").wantText("its run_needs do not hold")
			return slices.Equal(slices.Sorted(slices.Values(s.lines("probes"))), []string{"ready supply", "status server", "status storage", "status supply"})
		})
		// The others keep their last readings.
		s.wantOn("--cached", "other", "server", "supply")
		s.touch("storage.on")
	}
	check()
	s.manage("--dry-run")
	check()
}

// An iDRAC10 answers "On" with 409 for up to a minute after a power-off.
func TestARestartOutlastsABMCThatIsNotReady(t *testing.T) {
	t.Parallel()
	bmc := peer.StartRedfish(t, "1")
	bmc.SetPower("1", "On")
	var starts atomic.Int32
	bmc.Handle(postReset, func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case !strings.Contains(string(body), `"On"`):
			bmc.SetPower("1", "Off")
		case starts.Add(1) == 1:
			answering(409, `{"error": {"@Message.ExtendedInfo": [{"MessageId": "Base.1.18.ActionParameterValueConflict"}]}}`)(w, r)
		default:
			bmc.SetPower("1", "On")
		}
	})
	s := appliedSite(t, redfishNode("server", bmc))
	s.run(0, "restart server --auto-approve")
	if bmc.Power("1") != "On" || starts.Load() != 2 {
		t.Errorf("the server is %s after %d starts", bmc.Power("1"), starts.Load())
	}
}

func TestAStartThatTheDeviceGivesUpOnFailsWithItsReason(t *testing.T) {
	t.Parallel()
	bmc := peer.StartRedfish(t, "1")
	var looks atomic.Int32
	bmc.Handle(postReset, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/task")
		w.WriteHeader(http.StatusAccepted)
	})
	bmc.Handle("GET /task", func(w http.ResponseWriter, r *http.Request) {
		// By then the command has been answered, and the step is polling.
		if looks.Add(1) <= 5 {
			answering(202, `{"TaskState": "Running"}`)(w, r)
		} else {
			answering(200, `{"TaskState": "Exception", "Messages": [{"Message": "No power budget"}]}`)(w, r)
		}
	})
	newSite(t, redfishNode("server", bmc)+`demand "d" { needs = "server" }`).run(3, "apply --auto-approve").wantText("gave up on the start", "No power budget")
}

func TestThePlugsOfTheManualWork(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/reference/providers/http.md")
	must(t, err)
	for heading, start := range map[string]func(testing.TB) *peer.Plug{"Shelly": peer.StartShelly, "Shelly Gen1": peer.StartShellyGen1, "Tasmota": peer.StartTasmota} {
		t.Run(heading, func(t *testing.T) {
			example := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```hcl\n(.*?)```").FindSubmatch(page)[1]
			plug := start(t)
			s := newSite(t, strings.Replace(string(example), "http://192.0.2.31", plug.URL, 1))
			s.env = append(s.env, "NAPCTL_VAR_plug_password="+plug.Password)
			s.run(0, "apply --auto-approve")
			s.run(0, "request printer --wait")
			s.run(0, "probe printer").wantText(fmt.Sprint(peer.PlugWatts, " W"))
			if !plug.On[0].Load() || plug.On[1].Load() {
				t.Fatal("the first relay alone should be on")
			}
			s.run(0, "release printer")
			s.run(0, "apply --auto-approve").wantText("- cut  printer")
			if plug.On[0].Load() {
				t.Error("the relay is still on")
			}
			s.wantNoLeak(plug.Password)
		})
	}
}

func TestTwoNodesCannotTakeTheirStateFromOneRelay(t *testing.T) {
	t.Parallel()
	newSite(t, `
node "relay[0-1]" {
  power "http" {
    url    = "http://plug.example"
    status = "/relay/0"
    off    = "/relay/${each.number}?turn=off"
  }
}
`).run(1, "validate").wantText("Two nodes with one status", "plug.example:80/relay/0")
}

// Every secret here has "canary" in it. The devices that can quote one do so.
func TestNoSecretIsInATraceADebugLogOrASavedProbe(t *testing.T) {
	user := peer.SNMPUser{Name: "canary-user", AuthProtocol: "SHA", AuthPassword: "canary-auth", PrivProtocol: "AES", PrivPassword: "canary-priv"}
	ipmi, redfish, pdu := peer.StartBMC(t, peer.BMCOptions{}), peer.StartRedfish(t, "1"), peer.StartPDU(t, peer.PDUOptions{Users: []peer.SNMPUser{user}})
	shelly, tasmota, cloud, host := peer.StartShelly(t), peer.StartTasmota(t), peer.StartEC2(t), peer.StartLibvirt(t, "test")
	host.Define(t, "guest")
	pdu.SetValue(".1.3.6.1.4.1.318.1.1.12.3.5.1.1.2.1", "string", "named "+pdu.Community)
	redfish.Handle("GET /redfish/v1/Chassis/1", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"Echo": %q, "Password": %q}`, r.Header.Get("Authorization"), redfish.Password)
	})
	blocks := map[string][]string{
		"ipmi":     {fmt.Sprintf("address = %q\nusername = %q\npassword = var.wrong ? \"canary-no\" : %q\nbmc_key = \"canary-key\"", ipmi.Address, ipmi.Username, ipmi.Password)},
		"redfish":  {fmt.Sprintf("address = %q\nusername = %q\npassword = var.wrong ? \"canary-no\" : %q\npin_sha256 = %q", redfish.Address, redfish.Username, redfish.Password, redfish.Fingerprint)},
		"ec2":      {fmt.Sprintf("instance_id = %q\nregion = %q\nendpoint = %q", cloud.Create(t, 1)[0], peer.EC2Region, cloud.Endpoint)},
		"libvirt":  {fmt.Sprintf("uri = %q\ndomain = \"guest\"", host.URI)},
		"sim":      {""},
		"reported": {""},
		"tcp":      {fmt.Sprintf("address = %q", redfish.Address)},
		"wol":      {"mac = \"02:00:00:00:00:01\"\naddress = \"127.0.0.1:9\"\n}\npower \"sim\" {\nuse = [\"status\"]"},
		"exec":     {"status = [\"sh\", \"-c\", \"echo $KEY >&2; cat >&2; exit 7\", \"-P\", \"canary-argument\"]\nenv = { KEY = \"canary-env\" }\nstdin = \"canary-input\""},
		"snmp": {
			fmt.Sprintf("address = %q\ncommunity = %q\nmodel = \"apc\"\noutlet = 1", pdu.Address, pdu.Community),
			fmt.Sprintf("address = %q\nusername = %q\nauth_password = var.wrong ? \"canary-no\" : %q\npriv_password = %q\nmodel = \"apc\"\noutlet = 2", pdu.Address, user.Name, user.AuthPassword, user.PrivPassword),
		},
		"http": {
			fmt.Sprintf("url = %q\nstatus = \"/rpc/Switch.GetStatus?id=0\"\non = \"/rpc/Switch.Set?id=0&on=true\"\nstate_path = \"output\"\nusername = \"admin\"\npassword = var.wrong ? \"canary-no\" : %q", shelly.URL, shelly.Password),
			fmt.Sprintf("url = %q\nstatus = \"/cm?user=admin&password={pw}&cmnd=Power\"\non = \"/cm?user=admin&password={pw}&cmnd=Power On\"\nstate_path = \"POWER\"\nheaders = { X-Key = \"canary-header\" }\nsecrets = { pw = var.wrong ? \"canary &no\" : %q }", tasmota.URL, tasmota.Password),
		},
	}
	config, names := "variable \"wrong\" { default = false }\n", []string{}
	for _, kind := range all.Kinds() {
		if blocks[kind.Name] == nil {
			t.Errorf("%s is not tried", kind.Name)
		}
		for i, block := range blocks[kind.Name] {
			names = append(names, fmt.Sprint(kind.Name, "-", i))
			config += fmt.Sprintf("node %q {\npower %q {\n%s\n}\n}\n", names[len(names)-1], kind.Name, block)
		}
	}
	s := newSite(t, config+`demand "d" { needs = "ipmi-0,redfish-0,snmp-[0-1],http-[0-1],ec2-0,libvirt-0,sim-0" }`)
	s.env = append(append(s.env, cloud.Env()...), "NAPCTL_LOG=debug", "AWS_SECRET_ACCESS_KEY=canary-aws", "AWS_SESSION_TOKEN=canary-session")

	s.run(0, "apply --auto-approve")
	s.run(1, "probe --trace --save right.json "+strings.Join(names, ","))
	s.run(1, "probe --trace --save wrong.json --var wrong=true "+strings.Join(names, ",")).wantText("login refused")
	written := s.transcript.String() + strings.Join(slices.Concat(s.lines("right.json"), s.lines("wrong.json")), "\n")
	for _, topic := range []string{"ipmi", "redfish", "snmp", "http", "ec2", "libvirt", "tcp", "exec", "device", "observe", "plan", "step"} {
		wantContains(t, written, "topic="+topic)
	}
	wantContains(t, written, `\"Echo\": \"Basic (sensitive)\"`)
	for line := range strings.Lines(written) {
		if strings.Contains(line, "canary") {
			t.Errorf("a secret shows in %s", line)
		}
	}
}
