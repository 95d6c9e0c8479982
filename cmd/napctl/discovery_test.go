package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// cloud is a site whose instances have a tag that no other test's have. Its blocks write that tag as OURS.
type cloud struct {
	*site
	ec2 *peer.EC2
}

func (c cloud) configure(config string) {
	c.write("main.hcl", strings.ReplaceAll(config, "OURS", fmt.Sprintf("Test = %q", c.t.Name())))
}

func (c cloud) instance(on bool, tags map[string]string) string {
	id := c.ec2.Create(c.t, 1)[0]
	tags["Test"] = c.t.Name()
	c.ec2.Tag(c.t, id, tags)
	c.ec2.SetOn(c.t, id, on)
	return id
}

func (c cloud) wantPower(id string, on bool) {
	c.t.Helper()
	if c.ec2.IsOn(c.t, id) != on {
		c.t.Fatalf("%s is %s:\n%s", id, c.ec2.State(c.t, id), c.transcript.String())
	}
}

func TestDiscoveryInDoubt(t *testing.T) {
	ec2 := peer.StartEC2(t)
	for name, test := range map[string]func(cloud){
		"an instance in two blocks has both tags":      anInstanceInTwoBlocksHasBothTags,
		"a need on a failed listing blocks a start":    aNeedOnAFailedListingBlocksAStart,
		"an instance that loses its tag stops nothing": anInstanceThatLosesItsTagStopsNothing,
		"one bad tag value holds up no other":          oneBadTagValueHoldsUpNoOther,
		"an adoption that is undone stays undone":      anAdoptionThatIsUndoneStaysUndone,
	} {
		t.Run(name, func(t *testing.T) {
			c := cloud{newSite(t, ""), ec2}
			c.env = slices.Concat(c.env, ec2.Env())
			test(c)
		})
	}
}

func anInstanceInTwoBlocksHasBothTags(c cloud) {
	plain, kept, team := c.instance(true, map[string]string{}), c.instance(true, map[string]string{"Keep": "yes"}), c.instance(true, map[string]string{"Team": "red"})
	c.configure(`
discover "ec2" "dev" {
  match_tags = { OURS }
  adopt      = true
  tags       = [lookup(each.value.tags, "Team", "none")]
}
discover "ec2" "keep" { match_tags = { OURS, Keep = "yes" } }
discover "ec2" "typo" { match_tags = { OURS, keep = "yes" } }
demand "always" { needs = [tagged("keep"), tagged("red")] }`)
	c.run(0, "apply --auto-approve").wantText(`discover "typo" finds no instance`)
	c.wantPower(plain, false)
	c.wantPower(kept, true)
	c.wantPower(team, true)
}

func aNeedOnAFailedListingBlocksAStart(c cloud) {
	app := c.instance(false, map[string]string{})
	c.configure(`
discover "ec2" "db" {
  match_tags = { Tier = "db" }
  endpoint   = "http://127.0.0.1:1"
}
discover "ec2" "app" {
  match_tags = { OURS }
  run_needs  = tagged("db")
}
demand "work" { needs = tagged("app") }`)
	c.run(3, "apply --auto-approve").wantText(`discover "db": its listing failed`)
	c.wantPower(app, false)
}

func anInstanceThatLosesItsTagStopsNothing(c cloud) {
	db, app := c.instance(false, map[string]string{"Tier": "db"}), c.instance(false, map[string]string{"Tier": "app"})
	c.configure(`
discover "ec2" "db" {
  match_tags = { OURS, Tier = "db" }
  adopt      = true
}
discover "ec2" "app" {
  match_tags = { OURS, Tier = "app" }
  adopt      = true
  run_needs  = tagged("db")
}`)
	c.run(0, "apply")
	c.run(0, "request "+app+" --wait")
	c.ec2.Tag(c.t, app, map[string]string{"Tier": "other"})
	c.run(3, "reconcile").wantText("vanished: " + app)
	c.wantPower(db, true)

	c.ec2.Tag(c.t, app, map[string]string{"Tier": "app"})
	c.ec2.Tag(c.t, db, map[string]string{"Tier": "other"})
	c.ec2.SetOn(c.t, app, false)
	c.ec2.SetOn(c.t, db, false)
	c.run(3, "reconcile").wantText(`"db"`)
	c.wantPower(app, false)
}

func oneBadTagValueHoldsUpNoOther(c cloud) {
	good := c.instance(false, map[string]string{"Linger": "1h"})
	c.configure(`
discover "ec2" "dev" {
  match_tags = { OURS }
  adopt      = true
  linger     = lookup(each.value.tags, "Linger", "0s")
}
demand "work" { needs = at_least(1, tagged("dev")) }`)
	c.run(0, "apply --auto-approve")
	c.ec2.SetOn(c.t, good, false)
	bad := c.instance(true, map[string]string{"Linger": "forever"})
	c.run(0, "reconcile").wantText(`node "` + bad + `": it is unknown`)
	c.wantPower(good, true)
	c.wantPower(bad, true)
}

func anAdoptionThatIsUndoneStaysUndone(c cloud) {
	id := c.instance(true, map[string]string{})
	c.configure(`
settings { manual_grace = "0s" }
discover "ec2" "dev" {
  match_tags = { OURS }
  adopt      = true
}`)
	c.run(0, "apply --auto-approve")
	c.wantPower(id, false)
	c.ec2.SetOn(c.t, id, true)
	c.run(0, "adopt --undo "+id)
	c.run(0, "reconcile")
	c.run(0, "apply --auto-approve")
	c.wantPower(id, true)
}
