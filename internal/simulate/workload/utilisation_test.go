package workload

import (
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestUtilisationAsItMayBeSaved(t *testing.T) {
	want := &Utilisation{VMs: []VMUse{{"web", []uint16{0, 1250, 10000}}, {"7", []uint16{300, 4, 5000}}}}
	for _, text := range []string{
		"vm,t0,t300,t600\nweb,0,12.5,100\n7,3,0.04,50\n",
		"VM use on 3 March\r\n\r\n;VM name;0 min;5 min;10 min;\r\n;web;0;12,5;100;\r\n;;;;;\r\n;7;3;0,04;50;\r\n",
		"name\t00:00\t00:05\t00:10\nweb\t0%\t12.5 %\t100%\n7\t3%\t0.04%\t50%",
		"t0,,t300,t600,vm\n0,,12.5,100,web\n3,,0.04,50,7",
		"vm 1 2 3\nweb 0 12.5 100\n7 3 0.04 50",
	} {
		if got, err := parseUtilisation("f", text, 5*time.Minute); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v and %v", text, got, err)
		}
	}
}

func TestUtilisationOfAQuarter(t *testing.T) {
	const samples = 92 * 288
	var header strings.Builder
	for i := range samples {
		header.WriteString(",t" + strconv.Itoa(300*i))
	}
	u, err := parseUtilisation("f", "vm"+header.String()+"\nweb"+strings.Repeat(",50", samples), 5*time.Minute)
	if err != nil || len(u.VMs[0].Samples) != samples {
		t.Errorf("it is not read whole: %v", err)
	}
}

func TestUtilisationFaultsAndDoubts(t *testing.T) {
	for text, want := range map[string]string{
		"a,1,2\nb,3,4":               "error: f: the file has no header",
		"vm,t0\n":                    "error: f: the file has no VM",
		"vm,t0,mean\na,1,2":          `Columns of f that no time or number names are left out: 1, such as "mean"`,
		"vm,t0,t300,t900\na,1,2,3":   `error: f: line 1: column 4, "t900", is out of step`,
		"vm,t300,t0\na,1,2":          `error: f: line 1: column 3, "t0", is out of step`,
		"vm,t0,t300\na,1,2\nb,1,101": `error: f: line 3: column "t300": "101" must be from 0 to 100`,
		"vm,t0,t300\na,-1,2":         `error: f: line 2: column "t0": "-1" must be from 0 to 100`,
		"vm,t0,t300\na,,2":           `error: f: line 2: column "t0": "" must be a number`,
		"vm,t0,t300\na,NaN,2":        `error: f: line 2: column "t0": "NaN" must be a number`,
		"vm,t0,t300\na,1":            "error: f: line 2: the row ends after cell 2 of 3",
		"vm,t0\na,1\n\na,2":          `error: f: line 4: vm "a" is also on line 2`,
		"vm,t0\n,1":                  `error: f: line 2: vm "" needs a name`,
		"vm,t0,t60\na,10,20":         "The columns of f are numbered 60 apart, and are replayed 300 s apart",
		"vm,t0,t300\na,0.25,1":       "No sample of f is above 1%",
	} {
		u, err := parseUtilisation("f", text, 5*time.Minute)
		var got string
		if err != nil {
			got = "error: " + err.Error()
		} else {
			got = strings.Join(u.Warnings, " ")
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestGeneratedUtilisationFollowsItsRecipe(t *testing.T) {
	recipe := UtilisationRecipe{Seed: 1, VMs: 2000, Length: day, Interval: 5 * time.Minute, Mean: 0.2, Swing: 0.5}
	meanOf := func(from, to int) (mean float64) {
		for _, vm := range GenerateUtilisation(recipe).VMs {
			for _, sample := range vm.Samples[from:to] {
				mean += float64(sample) / FullUse / float64(recipe.VMs*(to-from))
			}
		}
		return mean
	}
	wantMean := func(what string, got, want float64) {
		if math.Abs(got/want-1) > 0.05 {
			t.Errorf("the mean %s is %.3f, want %.3f", what, got, want)
		}
	}
	wantMean("of the day", meanOf(0, 288), 0.2)
	wantMean("at midnight", meanOf(0, 3), 0.1)
	wantMean("at noon", meanOf(143, 146), 0.3)
	recipe.Mean, recipe.Burstiness = 0, 0.2
	wantMean("of bursts alone", meanOf(0, 288), 0.2*0.75)

	whole := GenerateUtilisation(recipe).VMs[1].Samples
	recipe.VMs, recipe.Length = 2, day/2
	if !slices.Equal(GenerateUtilisation(recipe).VMs[1].Samples, whole[:144]) {
		t.Error("fewer VMs and a shorter length change the samples")
	}
	recipe.Seed++
	if slices.Equal(GenerateUtilisation(recipe).VMs[1].Samples, whole[:144]) {
		t.Error("another seed changes nothing")
	}
}

func FuzzUtilisation(f *testing.F) {
	for _, text := range []string{"vm,t0,t300\nweb,0,12.5\n7,3,100\n", "Use\r\n\r\n;VM name;0 min;5 min\r\n;web;0;12,5%\r\n", "vm 1 2 mean\nweb 0 1 1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := parseUtilisation("f", text, 5*time.Minute)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f: ") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		seen := map[string]bool{"": true}
		for _, vm := range u.VMs {
			if seen[vm.Name] || len(vm.Samples) != len(u.VMs[0].Samples) || slices.Max(vm.Samples) > FullUse {
				t.Fatalf("%v is among %v", vm, u.VMs)
			}
			seen[vm.Name] = true
		}
	})
}
