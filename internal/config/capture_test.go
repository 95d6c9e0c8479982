package config_test

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
)

func storedCapture(t *testing.T, site *config.Site) (*config.Capture, string) {
	t.Helper()
	capture, err := site.Capture()
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.Marshal(capture)
	stored := &config.Capture{}
	if err != nil || json.Unmarshal(text, stored) != nil {
		t.Fatalf("the capture does not survive JSON: %v", err)
	}
	return stored, string(text)
}

func TestACaptureHasNoSecretAndReadsEachAfresh(t *testing.T) {
	for _, c := range []struct{ password, more, watts string }{
		{password: `"SECRET"`},
		{password: `"x${"SECRET"}"`},
		{password: "<<-END\n  SECRET\n  END\n"},
		{password: `env("PW")`},
		{password: `env("UNSET", "SECRET")`},
		{password: `try(env("UNSET"), env("PW"))`},
		{password: `trimspace(file("pw.txt"))`},
		{password: `var.given`, more: `variable "given" {}`},
		{password: `var.given`, more: `variable "given" { sensitive = true }`},
		{password: `var.pw`, more: `variable "pw" { default = "SECRET" }`},
		{password: `local.b`, more: "locals {\na = \"SECRET\"\nb = local.a\n}"},
		{password: `local.n.pw`, watts: `local.n.watts`, more: `locals { n = { watts = 5, pw = "SECRET" } }`},
		{password: `local.n.pw`, watts: `local.n.watts`, more: `locals { n = csvdecode(file("nodes.csv"))[0] }`},
		{password: `local.n.pw`, watts: `local.n.watts`, more: `locals { n = jsondecode(file("node.json")) }`},
		{password: `local.m.a`, more: `locals { m = { a = "SECRET", b = env("PW") } }`},
		{password: `trimsuffix(file("pw.txt"), "\n")`},
		{password: `env("PW")`, more: `# It was "SECRET" once.`},
	} {
		t.Run(c.password+" "+c.more, func(t *testing.T) {
			inputs := func(secret string, watts string) config.Input {
				f := files{
					"main.hcl": c.more + "\nnode \"n\" {\nwatts = " + cmp.Or(c.watts, "5") + "\npower \"bmc\" {\naddress = \"n\"\npassword = " + c.password + "\n}\n}",
					"pw.txt":   "SECRET\n", "nodes.csv": "watts,pw\n5,SECRET\n", "node.json": `{"watts": 5, "pw": "SECRET"}`,
				}
				for name, text := range f {
					f[name] = strings.NewReplacer("SECRET", secret, "5", watts).Replace(text)
				}
				in := f.input(t)
				in.Environ = []string{"PW=" + secret, "NAPCTL_VAR_given=" + secret}
				return in
			}
			capture, text := storedCapture(t, mustLoad(t, inputs("canary-old", "5")))
			if strings.Contains(text, "canary") {
				t.Fatalf("the secret is stored: %s", text)
			}

			rotated := inputs("canary-new", "7")
			site, err := capture.Load(rotated)
			if err != nil {
				t.Fatal(err)
			}
			n := node(t, site, "n")
			if got := n.Devices[0].Settings.Get("password").Secret.Reveal(); !strings.Contains(got, "canary-new") || n.Watts != 5000 {
				t.Errorf("it has the password %q and %v; lost: %q", got, n.Watts, site.Secrets.Lost)
			}

			site, err = capture.Load(config.Input{Dir: t.TempDir(), Kinds: kinds})
			if err != nil {
				t.Fatal(err)
			}
			n = node(t, site, "n")
			if n.Devices[0].Settings.Err() == nil || len(site.Secrets.Lost) == 0 || site.Digest().Whole != capture.Digest.Whole {
				t.Errorf("with no files it is %+v", n)
			}
		})
	}
}

// The sample is of format 2 of the state, and is never rewritten.
func TestAStoredCaptureStillMeansTheSame(t *testing.T) {
	text, err := os.ReadFile("testdata/capture2.json")
	capture := &config.Capture{}
	if err != nil || json.Unmarshal(text, capture) != nil {
		t.Fatalf("the sample cannot be read: %v", err)
	}
	in := files{"nodes.csv": "name,watts,pw\na,1,from-table\n", "site.hcl": `provider "bmc" { env = { KEY = "from-literal" } }`}.input(t)
	in.Environ = []string{"NAPCTL_VAR_pw=from-variable"}
	site, err := capture.Load(in)
	if err != nil {
		t.Fatal(err)
	}
	a, b := node(t, site, "a").Devices[0].Settings, node(t, site, "b").Devices[0].Settings
	got := []string{a.Get("password").Secret.Reveal(), b.Get("password").Secret.Reveal(), b.Get("env").SecretMap["KEY"].Reveal()}
	if !slices.Equal(got, []string{"from-table", "from-variable", "from-literal"}) || site.Digest().Whole != capture.Digest.Whole {
		t.Errorf("it has the secrets %q, and differs by %q", got, site.Digest().Changes(capture.Digest))
	}
}
