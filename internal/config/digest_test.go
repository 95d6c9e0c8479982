package config_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
)

// everything has each kind of block. TestDigestIsStable pins it, so it must not change.
const everything = `node "head" {
  always_on = true
  capacity  = { cores = 8 }
}
node "pdu[1-2]" { always_on = true }
node "worker[001-020]" {
  watts       = 250
  tags        = ["compute", "old"]
  run_needs   = ["head", any_of("pdu1", "pdu2")]
  on_needs    = "head"
  off_needs   = capacity("cores", 4, "head")
  powered_by  = "pdu1"
  start_takes = "3m"
  power "bmc" {
    address  = "bmc${each.number}"
    password = "one"
    args     = ["a", "b"]
    codes    = [0, 3]
  }
  ready "tcp" { address = "${each.name}:22" }
  ready "http" { url = "http://n/one" }
  idle "exec" { command = ["idle", "now"] }
}
node "spare[01-10]" {
  power "plug" {}
}
demand "office" {
  needs = at_least(2, "worker[001-004]")
  during {
    days     = "mon-fri"
    dates    = ["01-01..06-30", "2027-08-01"]
    except   = ["05-01"]
    from     = "08:00"
    to       = "18:00"
    timezone = "Europe/Berlin"
  }
}
limit "rack" {
  nodes     = "worker[001-010]"
  max_stops = 0
}
freeze {
  reason = "audit"
  during {
    dates    = "12-24..01-02"
    timezone = "UTC"
  }
}
moved {
  from = "old"
  to   = "head"
}
notify "exec" "mail" {
  command = ["mail", "root"]
  env     = { A = "one" }
}
settings {
  max_stops         = 5
  co2_grams_per_kwh = 380.5
}
`

// edited is the digest of everything after pairs of replacements, read back from JSON.
func edited(t *testing.T, replacements ...string) config.Digest {
	t.Helper()
	text := everything
	for pair := range slices.Chunk(replacements, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("there is no %q to replace", pair[0])
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	stored, err := json.Marshal(mustLoad(t, source(t, text)).Digest())
	var digest config.Digest
	if err != nil || json.Unmarshal(stored, &digest) != nil {
		t.Fatalf("the digest does not survive JSON: %s, %v", stored, err)
	}
	return digest
}

// A change here makes every saved plan stale, and shows every site a pending change.
func TestDigestIsStable(t *testing.T) {
	const want = `{"whole":"36b9ff86722ac0de7b7953f5d7a6fe1b8701ff58fe6f409610059c99edda61de","follows_files":false,"parts":{` +
		`"a freeze with no name":"AiWn","a moved block":"CRbw","demand \"office\"":"ctuM","limit \"rack\"":"3Uhj",` +
		`"node head,pdu[1-2],worker[001-020]":"NFJiAx7KAx7KKStZlo7R2Zdl-mbdNSIWlq1hGbsmrpiT6-jjG0bJkH8aix2JzdMBhVMepWlnmha-eGwrFMt_bOYSnmns",` +
		`"node spare[01-10]":"M_dH","notify \"mail\"":"YYR5","settings":"AFWu"}}`
	if got, _ := json.Marshal(edited(t)); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestDigestIgnoresSpellingAndSecrets(t *testing.T) {
	want := edited(t)
	for _, edit := range [][]string{
		{"\n", " # note\r\n\r\n"},
		{`"3m"`, `"180s"`},
		{`= 250`, `= local.w`, `node "head"`, "locals { w = 500 / 2 }\nnode \"head\""},
		{`["compute", "old"]`, `["old", "compute"]`},
		{`["head", any_of("pdu1", "pdu2")]`, `all_of(any_of("pdu[2,1]"), "head")`},
		{`"worker[001-010]"`, `["worker010", "worker[001-009]"]`},
		{`"mon-fri"`, `["Friday", "mon-thu"]`},
		{`"01-01..06-30", "2027-08-01"`, `"2027/8/1", "1-1..6-30"`},
		{`"spare[01-10]" {`, "\"spare[04-10]\" {\npower \"plug\" {}\n}\nnode \"spare[01-03]\" {"},
		{`ready "http" { url = "http://n/one" }`, "", `ready "tcp"`, "ready \"http\" { url = \"http://n/one\" }\nready \"tcp\""},
		{`args     = ["a", "b"]`, "", `node "head"`, "provider \"bmc\" { args = [\"a\", \"b\"] }\nnode \"head\""},
		{"settings {", "settings {\nstate_dir = \".napctl\""},
		{`one"`, `two"`},
		{`password = "one"`, `env = { B = "two" }`},
	} {
		if got := edited(t, edit...); !reflect.DeepEqual(got, want) || got.Changes(want) != nil {
			t.Errorf("after %q, %v", edit, got.Changes(want))
		}
	}
	first, rest, _ := strings.Cut(everything, "demand")
	if got := mustLoad(t, files{"z.hcl": first, "a.hcl": "demand" + rest}.input(t)).Digest(); !reflect.DeepEqual(got, want) {
		t.Errorf("in two files, %v", got.Changes(want))
	}
}

func TestDigestChanges(t *testing.T) {
	earlier := edited(t)
	for want, edit := range map[string][]string{
		`node worker[001-004] changed`:            {"= 250", "= each.number < 5 ? 200 : 250"},
		`node worker[001-020] changed`:            {`["a", "b"]`, `["b", "a"]`},
		`node spare07 changed`:                    {`power "plug"`, "watts = each.number == 7 ? 1 : 0\npower \"plug\""},
		`node spare[03-10] was removed`:           {"spare[01-10]", "spare[01-02]"},
		`node a was added`:                        {`node "head"`, "node \"a\" { always_on = true }\nnode \"head\""},
		`demand "office" changed`:                 {"Europe/Berlin", "Europe/London"},
		`limit "rack" changed`:                    {"max_stops = 0", "max_stops = null"},
		`a freeze with no name changed`:           {"audit", "move"},
		`a moved block changed`:                   {`"old"` + "\n", `"older"` + "\n"},
		`notify "mail" changed; settings changed`: {`"root"`, `"ops"`, "= 5", "= 6"},

		`demand "x" was added; demand "office" was removed`:                       {`"office"`, `"x"`},
		`freeze "winter" was added; a freeze with no name was removed`:            {"freeze {", `freeze "winter" {`},
		`node spare[11-12] was added; node spare01 was removed; settings changed`: {"spare[01-10]", "spare[02-12]", "380.5", "380"},
	} {
		if got := strings.Join(edited(t, edit...).Changes(earlier), "; "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestChangesFromADigestThatCannotBeRead(t *testing.T) {
	now := edited(t)
	for _, parts := range []map[string]string{nil, now.Parts, {"node a[": "AAAA"}, {"node a[1-3]": "AAAABBBB"}, {"node a": ""}} {
		if got := now.Changes(config.Digest{Whole: "other", Parts: parts}); !slices.Equal(got, []string{"the configuration changed"}) {
			t.Errorf("%v gives %q", parts, got)
		}
	}
}

func TestDigestOfALargeFleetIsSmall(t *testing.T) {
	for body, most := range map[string]int{`power "plug" {}`: 200, `power "bmc" { address = each.name }`: 200 + 4*5000} {
		stored, _ := json.Marshal(mustLoad(t, source(t, fmt.Sprintf("node \"r[1-125]n[01-40]\" {\n%s\n}", body))).Digest())
		if len(stored) > most {
			t.Errorf("with %s it takes %d bytes, want at most %d", body, len(stored), most)
		}
	}
}
