package fleet_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
)

func expandedNames(t testing.TB, list string) []string {
	t.Helper()
	hosts, err := fleet.ExpandHosts(list)
	if err != nil {
		t.Fatal(err)
	}
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return names
}

func TestExpandHosts(t *testing.T) {
	for list, want := range map[string]string{
		"head":                   "head",
		"n[8-10]":                "n8 n9 n10",
		"n[008-010,20]":          "n008 n009 n010 n20",
		"b04-[09-10]":            "b04-09 b04-10",
		"n[098-101]":             "n098 n099 n100 n101",
		"r[1-2]n[1-2]":           "r1n1 r1n2 r2n1 r2n2",
		"n[1-2]-ib":              "n1-ib n2-ib",
		"a, b[2, 1] ,a":          "a b2 b1 a",
		"[0-1][0-1]":             "00 01 10 11",
		"<b>$(x);é[1]":           "<b>$(x);é1",
		"n[9223372036854775807]": "n9223372036854775807",
	} {
		if got := strings.Join(expandedNames(t, list), " "); got != want {
			t.Errorf("%s gave %s, want %s", list, got, want)
		}
	}
}

func TestExpandHostsGivesEachBracketsNumber(t *testing.T) {
	got, err := fleet.ExpandHosts("x9,r[1-2]n[07]")
	want := []fleet.Host{{Name: "x9"}, {Name: "r1n07", Numbers: []int{1, 7}}, {Name: "r2n07", Numbers: []int{2, 7}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestExpandHostsRefuses(t *testing.T) {
	const tooMany = "more than a million names"
	for list, want := range map[string]string{
		" ":                         "the host list is empty",
		"a,,b":                      "remove the extra comma",
		"a,":                        "remove the extra comma",
		"n[10-8]":                   `host list "n[10-8]": the range 10-8 is reversed: write 8-10`,
		"n[1-2":                     "is not closed",
		"n[[1]]":                    "is not closed",
		"n1]":                       `has no "["`,
		"n[]":                       `"" is not a number or a range`,
		"n[a-c]":                    `"a-c" is not a number or a range`,
		"n[1-2-3]":                  "is not a number or a range",
		"n[+1]":                     "is not a number or a range",
		"a b":                       "holds a space",
		"a\x1b[1]":                  "U+001B",
		"a\u202eb":                  "U+202E",
		"a\u00a0b":                  "U+00A0",
		"a\xffb":                    "U+FFFD",
		"n[0-1000000]":              tooMany,
		"n[1-1000000],m":            tooMany,
		"r[1-1001]n[1-1000]":        tooMany,
		"n[0-9223372036854775807]":  tooMany,
		"n[1-99999999999999999999]": "too large",

		strings.Repeat("[1-65536]", 4):      tooMany,
		strings.Repeat("[1]", 21):           "more than 20 brackets",
		strings.Repeat("a", 252) + "[9-10]": "longer than 253 bytes",
	} {
		if _, err := fleet.ExpandHosts(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", list, err, want)
		}
	}
}

func TestFoldHosts(t *testing.T) {
	for names, want := range map[string]string{
		"":                     "",
		"n1":                   "n1",
		"n10 n9 n8 n9":         "n[8-10]",
		"s01 s3":               "s[3,01]",
		"b04-10 b04-09":        "b04-[09-10]",
		"n099 n100 n102":       "n[099-100,102]",
		"n2-ib n1-ib n1 head":  "head,n1,n[1-2]-ib",
		"r1n1 r1n2 r2n1 r2n2":  "r[1-2]n[1-2]",
		"r1n1 r1n2 r2n1 r10n1": "r1n[1-2],r[2,10]n1",

		"x99999999999999999998 x99999999999999999999": "x99999999999999999998,x99999999999999999999",
	} {
		if got := fleet.FoldHosts(strings.Fields(names)); got != want {
			t.Errorf("%s gave %s, want %s", names, got, want)
		}
	}
}

func randomNames(random *rand.Rand, shapes ...string) []string {
	names := make([]string, 1+random.IntN(60))
	for i := range names {
		names[i] = shapes[random.IntN(len(shapes))]
		for strings.Contains(names[i], "#") {
			number := fmt.Sprintf("%0*d", random.IntN(4), []int{0, 8, 98}[random.IntN(3)]+random.IntN(4))
			names[i] = strings.Replace(names[i], "#", number, 1)
		}
	}
	return names
}

func nameSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func TestFoldedHostsExpandToTheSameNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		names := randomNames(random, "n#", "n#-ib", "r#n#", "#.#.#", "##", "head", "é#")
		folded := fleet.FoldHosts(names)
		if got := slices.Sorted(slices.Values(expandedNames(t, folded))); !slices.Equal(got, nameSet(names)) {
			t.Fatalf("%v folded to %s, which is %v", names, folded, got)
		}
		slices.Reverse(names)
		if again := fleet.FoldHosts(names); again != folded {
			t.Fatalf("the order matters: %s, then %s", folded, again)
		}
	}
}

func TestCompareNames(t *testing.T) {
	ordered := strings.Fields("1 a n n-1 n0 n01 n1 n1a n01b n2 n10 n99999999999999999999 n100000000000000000000 na r2n10 r10n2")
	for i, a := range ordered {
		for j, b := range ordered {
			if got := fleet.CompareNames(a, b); got != cmp.Compare(i, j) {
				t.Errorf("CompareNames(%s, %s) = %d", a, b, got)
			}
		}
	}
}

func TestHostListsAgreeWithSlurm(t *testing.T) {
	scontrol := peer.Program(t, "scontrol")
	// Without a configuration file, scontrol asks DNS for a controller.
	conf := filepath.Join(t.TempDir(), "slurm.conf")
	if err := os.WriteFile(conf, []byte("ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	lists := []string{"n[8-10]", "n[008-010,20]", "b04-[09-10]", "r[1-2]n[1-4]", "a,b[1-2]", "n[098-101]", "n[1-010]", "s[3,01]"}
	random := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		// Slurm 22.05 takes no text after the last bracket, so these fold to none.
		lists = append(lists, fleet.FoldHosts(randomNames(random, "n#", "r1n#", "b04-#", "head")))
	}
	for _, list := range lists {
		cmd := exec.Command(scontrol, "show", "hostnames", list)
		cmd.Env = []string{"SLURM_CONF=" + conf}
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("scontrol on %s: %v", list, err)
		}
		if got, want := expandedNames(t, list), strings.Fields(string(output)); !slices.Equal(got, want) {
			t.Errorf("%s gave %v, and Slurm %v", list, got, want)
		}
	}
}

func BenchmarkFoldHosts(b *testing.B) {
	const list = "r[1-2500]n[01-40]"
	names := expandedNames(b, list)
	for b.Loop() {
		if got := fleet.FoldHosts(names); got != list {
			b.Fatal(got)
		}
	}
}
