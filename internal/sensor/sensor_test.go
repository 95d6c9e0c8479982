package sensor_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/sensor"
	"github.com/napctl/napctl/internal/testing/peer"
)

// read gives the value or the fault of a sensor of the object o1. Its attributes are separated by "; ".
func read(t *testing.T, attributes string) string {
	t.Helper()
	dir, text := t.TempDir(), `mo_class "c" {; sensor "s" {; `+attributes+`; }; }; mo "o1" { class = "c" }`
	if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(strings.ReplaceAll(text, "; ", "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	site, err := config.Load(config.Input{Dir: dir})
	if err != nil {
		return "invalid: " + err.Error()
	}
	model := site.Management
	bound, err := model.Classes["c"].Sensors[0].Bind(model.Declared(model.Objects[0]))
	if err != nil {
		t.Fatal(err)
	}
	value, err := sensor.Read(t.Context(), bound, "")
	if err != nil {
		return "failed: " + err.Error()
	}
	return fmt.Sprint(value)
}

// wantReadings takes, for each sensor, its value or a part of its fault.
func wantReadings(t *testing.T, wants map[string]string) {
	t.Helper()
	for attributes, want := range wants {
		got := read(t, attributes)
		if isFault := strings.Contains(got, ": "); !isFault && got != want || isFault && (len(want) < 6 || !strings.Contains(got, want)) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", attributes, got, want)
		}
	}
}

func TestExecSensors(t *testing.T) {
	wantReadings(t, map[string]string{
		`exec = ["expr", "length", "${mo.name} $(id)"]; scale = 0.5`: "4",
		`exec = ["echo", " -1.5e1 "]`:                                "-15",
		`exec = ["true"]`:                                            "not one number",
		`exec = ["echo", "NaN"]`:                                     "not one number",
		`exec = ["printenv", "T"]; env = { T = "hunter2" }`:          "not one number",
		`exec = ["sh", "-c", "echo 3 && exit 1"]`:                    "exited with code 1",
		`exec = ["sleep", "60"]; timeout = "10ms"`:                   "no answer within 10ms",
	})
}

func TestPrometheusSensors(t *testing.T) {
	t.Parallel()
	address := strings.Replace(peer.StartPrometheus(t), "//", "//user:hunter2@", 1)
	server := fmt.Sprintf("prometheus = %q; query = ", address)
	wantReadings(t, map[string]string{
		server + `"vector(2) + 3"`:                               "5",
		server + `"1 + 1"`:                                       "2",
		server + `"absent(late_jobs{system=\"${mo.name}\"})"`:    "1",
		server + `"late_jobs"`:                                   "gives 0 series",
		server + `"vector(0) / 0"`:                               "not one number",
		server + `"sum("`:                                        "HTTP status 400 bad_data",
		`prometheus = "http://127.0.0.1:1/hunter2"; query = "1"`: "connection refused",

		`http = "` + address + `/api/v1/query?query=6*7"; json_path = "data.result[1]"`: "42",
	})
}

func TestHTTPSensors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, isKnown := map[string]string{
			"/o1": `{"racks": [{"inlet": 23.5, "door": true, "fan": null, "token": "hunter2"}]}`, "/plain": "7\n", "/huge": "1" + strings.Repeat(" ", 2<<20),
		}[r.URL.Path]
		if !isKnown || r.URL.Path == "/plain" && r.Header.Get("X-Token") != "hunter2" {
			w.WriteHeader(http.StatusServiceUnavailable)
			body = "0"
		}
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	get := `http = "` + server.URL
	wantReadings(t, map[string]string{
		get + `/${mo.name}"; json_path = "racks[0].inlet"`: "23.5",
		get + `/o1"; json_path = "$.racks[0].door"`:        "1",
		get + `/o1"; json_path = "racks[0].fan"`:           "is null",
		get + `/o1"; json_path = "racks[1].inlet"`:         `has no "1"`,
		get + `/o1"; json_path = "racks[0].token"`:         "not one number",
		get + `/o1"; json_path = "racks[*]"`:               "invalid: main.hcl:4:1: Invalid json_path",
		get + `/plain"; headers = { X-Token = "hunter2" }`: "7",
		get + `/plain?hunter2"`:                            "HTTP status is 503",
		get + `/huge"`:                                     "limit of 1 MiB",
		get + `/${mo.name}?${sensitive("hunter2")}"`:       "must not be sensitive",
		get + `/plain"; query = "x"`:                       `no attribute "query"`,
	})
}

func TestSNMPSensors(t *testing.T) {
	t.Parallel()
	user := peer.SNMPUser{Name: "watcher", AuthProtocol: "SHA-256", AuthPassword: "hunter2-auth", PrivProtocol: "AES", PrivPassword: "hunter2-priv"}
	pdu := peer.StartPDU(t, peer.PDUOptions{Users: []peer.SNMPUser{user}})
	const outlet = ".1.3.6.1.4.1.318.1.1.12.3.5.1.1.4."
	agent := fmt.Sprintf("snmp = %q; community = %q; oid = ", pdu.Address, pdu.ReadCommunity)
	version3 := fmt.Sprintf(`snmp = %q; oid = "%s2"; username = "watcher"; priv_password = "hunter2-priv"; `, pdu.Address, outlet)
	pdu.SetState(2, "string", "21.5")
	pdu.SetState(3, "integer", "-40")
	wantReadings(t, map[string]string{
		agent + `"` + outlet + `1"; scale = 10`: "20",
		agent + `"` + outlet + `2"`:             "21.5",
		agent + `"` + outlet[1:] + `3"`:         "-40",
		agent + `"` + outlet + `99"`:            "no such OID",
		fmt.Sprintf(`snmp = %q; community = "hunter2"; oid = "%s1"; timeout = "300ms"`, pdu.Address, outlet): "no answer",
		fmt.Sprintf(`snmp = %q; oid = "%s1"`, pdu.Address, outlet):                                           "community must be set",

		version3 + `auth_protocol = "sha256"; auth_password = "hunter2-auth"`:  "21.5",
		version3 + `auth_protocol = "sha256"; auth_password = "hunter2-wrong"`: "check auth_password",
		version3 + `auth_protocol = "sha3"; auth_password = "hunter2-auth"`:    "Invalid auth_protocol",
	})
}

func TestNUTSensors(t *testing.T) {
	t.Parallel()
	ups := peer.StartUPS(t, "ups.status: OB LB", "battery.charge: 18", "input.voltage: 229.5")
	variable := fmt.Sprintf("nut = %q; variable = ", ups.Address)
	wantReadings(t, map[string]string{
		variable + `"battery.charge"; scale = 0.5`:                                         "9",
		variable + `"input.voltage"`:                                                       "229.5",
		variable + `"ups.status"; contains = "ob"`:                                         "1",
		variable + `"ups.status"; contains = "OL"`:                                         "0",
		variable + `"ups.status"; contains = "B"`:                                          "0",
		variable + `"ups.status"`:                                                          "not one number",
		variable + `"battery.runtime"`:                                                     "no such variable",
		variable + `"a\nINSTCMD ups load.off"`:                                             "Invalid variable",
		`nut = "ups @host"; variable = "x"`:                                                "Invalid nut",
		`nut = "ups@127.0.0.1:1"; variable = "x"`:                                          "connection refused",
		`nut = "${mo.name}` + strings.TrimPrefix(ups.Address, "ups") + `"; variable = "x"`: "no such UPS",
	})
	ups.StopDriver()
	for deadline := time.Now().Add(time.Minute); !strings.Contains(read(t, variable+`"ups.status"; contains = "OB"`), "driver for the UPS is not running"); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a UPS with no driver still gives its status")
		}
	}
}

func TestNoSensorIsReadWithoutItsSecret(t *testing.T) {
	lost, text := fleet.LostSecret("the file is missing"), &policy.Expr{Value: policy.Value{Text: "127.0.0.1:1"}}
	some := map[string]fleet.Secret{"A": lost}
	for _, s := range []policy.Sensor{
		{URL: lost, Query: text},
		{URL: lost, IsHTTP: true},
		{URL: fleet.NewSecret("http://127.0.0.1:1"), Query: text, Headers: some},
		{SNMP: text, OID: text, Login: fleet.Settings{"community": {Secret: lost}}},
		{Exec: &policy.Command{Args: []*policy.Expr{text}, Env: some}},
	} {
		s.Timeout = time.Minute
		if _, err := sensor.Read(t.Context(), &s, ""); !errors.Is(err, fleet.ErrSecretLost) {
			t.Errorf("got %v", err)
		}
	}
}
