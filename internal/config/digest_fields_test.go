package config_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
)

// notInDigest holds the fields that are no secrets and yet are left out on purpose.
var notInDigest = []string{
	"Site.Warnings", "Site.WithoutSecrets",
	// These go in as JSON, whatever their fields. TestDigestCoversSignalsAndWhatFollowsThem changes most of them.
	"Site.Management", "Meter.Sensor", "Site.Signals", "Site.Conditions", "Site.Supply", "Site.Responses", "Cap.Condition",
	// It may differ between machines.
	"Site.Etcd",
	// It switches nothing.
	"Site.Simulation",
	// These follow from other fields.
	"Device.Node", "Device.DeviceInfo", "Placement.Hosts", "Thermal.Supply", "Site.OwnNodes",
	// Only `napctl calibrate` reads it.
	"Site.Declared",
	// These are data, which need no apply.
	"Site.Listings", "Node.Discoveries", "Node.Doubts",
	// Only a source of demand sets it.
	"Demand.Obstacle", "Demand.IsFirm",
	// These are about secrets.
	"Site.Secrets", "VM.HasDefinition", "Settings.HasTemplate",
}

// fieldProbe changes each value of a site in turn, and notes the fields that move its digest.
type fieldProbe struct {
	t       *testing.T
	site    *config.Site
	whole   string
	covered map[string]bool
}

func (p *fieldProbe) moves(v, other reflect.Value) bool {
	before := reflect.ValueOf(v.Interface())
	v.Set(other.Convert(v.Type()))
	defer v.Set(before)
	return p.site.Digest().Whole != p.whole
}

// visit reports whether some change to v moves the digest.
func (p *fieldProbe) visit(v reflect.Value) (moved bool) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[*time.Location]():
		return p.moves(v, reflect.ValueOf(time.FixedZone("Other", 0)))
	case v.Type() == reflect.TypeFor[fleet.NodeID]():
		return p.moves(v, reflect.ValueOf(v.Int()^1))
	case kind == reflect.Bool:
		return p.moves(v, reflect.ValueOf(!v.Bool()))
	case kind == reflect.String:
		return p.moves(v, reflect.ValueOf(v.String()+"x"))
	case v.CanInt():
		return p.moves(v, reflect.ValueOf(v.Int()+1))
	case v.CanUint():
		return p.moves(v, reflect.ValueOf(v.Uint()+1))
	case v.CanFloat():
		return p.moves(v, reflect.ValueOf(v.Float()+1))
	case kind == reflect.Pointer:
		return !v.IsNil() && p.visit(v.Elem())
	case kind == reflect.Struct:
		return p.visitFields(v)
	case kind == reflect.Slice:
		for i := range v.Len() {
			moved = p.visit(v.Index(i)) || moved
		}
		return moved || v.Len() == 0 && p.moves(v, reflect.MakeSlice(v.Type(), 1, 1))
	case kind == reflect.Map:
		for _, item := range v.Seq2() {
			if item.Kind() == reflect.Pointer {
				p.visit(item)
			}
		}
		return p.moves(v, reflect.Zero(v.Type()))
	}
	p.t.Fatalf("teach this test to change a %v", v.Type())
	return false
}

func (p *fieldProbe) visitFields(v reflect.Value) (moved bool) {
	for field, value := range v.Fields() {
		name := v.Type().Name() + "." + field.Name
		secret := field.Type == reflect.TypeFor[fleet.Secret]() || field.Type == reflect.TypeFor[map[string]fleet.Secret]()
		if !field.IsExported() || secret || slices.Contains(notInDigest, name) {
			continue
		}
		movedHere := p.visit(value)
		p.covered[name], moved = p.covered[name] || movedHere, moved || movedHere
	}
	return moved
}

func TestDigestCoversEveryField(t *testing.T) {
	site := mustLoad(t, source(t, strings.Replace(everything, "settings {", "settings {\nprice_per_kwh = 1\nchanges_need_apply = true", 1)+everyVMField+`
node "hot" {
  always_on = true
  rack      = "a"
  manual_grace = "1h"
  idle "ssh" {}
  before_stop { command = ["out"] }
  after_start { command = ["in"] }
  level {
    speed = 1
    watts = 100
  }
}
thermal {}
steering {}
cap "hot" {
  nodes = "hot"
  watts = 100
}
demand "nightly" {
  needs = "hot"
  during { timezone = "UTC" }
  flexible {
    run_for  = "1h"
    minimise = "price"
  }
}
meter "rack" {
  nodes = "hot"
  exec  = ["watts"]
}
queue "slurm" { nodes = "worker[001-010]" }
discover "bmc" "dev" { match_tags = { Env = "dev" } }`))
	p := fieldProbe{t, site, site.Digest().Whole, map[string]bool{}}
	p.visit(reflect.ValueOf(site))
	for name, covered := range p.covered {
		if !covered {
			t.Errorf("%s does not reach the digest: add it in the digest function of its block, and here give it a value if it is a map or a pointer", name)
		}
	}
	for _, name := range []string{"Part.Weight", "Setting.IntList", "Check.CAFile", "Date.Year", "Notifier.On", "Freeze.Reason", "Limit.Stagger", "SLA.Responses"} {
		if !p.covered[name] {
			t.Errorf("the probe did not reach %s", name)
		}
	}
}

func TestDigestCoversSignalsAndWhatFollowsThem(t *testing.T) {
	text := strings.Replace(everyVMField, "[0.02, 0.003]", "signal.x / vm.quota", 1) + `
settings { price_per_kwh = 1 }
signal "x" { exec = ["queued"] }
thermal { supply_celsius = signal.x + 1 }
demand "d" {
  needs = "h[1-2]"
  when  = signal.x > 0
  count = signal.x / 4
  for   = "2m"
}
cap "c" {
  nodes = []
  when  = signal.x > 7
  watts = signal.x * 9
}`
	before := mustLoad(t, source(t, text)).Digest().Whole
	for old, changed := range map[string]string{
		`"queued"`: `"running"`, "x + 1": "x + 2", "x > 0": "x > 1", "x / 4": "x / 5", `"2m"`: `"3m"`, "x / vm": "x * 2 / vm",
		"x > 7": "x > 8", "x * 9": "x * 10",
	} {
		if mustLoad(t, source(t, strings.Replace(text, old, changed, 1))).Digest().Whole == before {
			t.Errorf("the digest stays the same when %s becomes %s", old, changed)
		}
	}
}
