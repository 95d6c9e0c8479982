package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/state"
)

// crew is the Engines of several members, with one World and one ledger.
type crew struct {
	*bench
	engines map[string]*Engine
}

// newCrew takes the managers that each member runs.
func newCrew(t *testing.T, text string, values map[string]float64, places map[string]string) *crew {
	t.Helper()
	c := &crew{newBench(t, text, "", values), map[string]*Engine{}}
	clear(c.saved)
	for member := range places {
		config := c.Config
		config.IsShared = true
		config.Decided = func(d Decision) { c.log = append(c.log, member+"/"+d.Manager+": "+d.Text) }
		c.engines[member] = New(config, c.saved, c.clock)
	}
	for member, names := range places {
		c.give(member, strings.Fields(names)...)
	}
	return c
}

func (c *crew) give(member string, names ...string) {
	records := map[string]state.Manager{}
	for _, name := range names {
		records[name] = c.saved[name]
	}
	c.engines[member].Take(c.clock, records)
	c.settle()
}

// settle stores and passes on messages until none is left that can be sent.
func (c *crew) settle() {
	for isBusy := true; isBusy; {
		isBusy = false
		for _, member := range slices.Sorted(maps.Keys(c.engines)) {
			e := c.engines[member]
			for name, record := range e.Changes() {
				delete(c.saved, name)
				if record != nil {
					if e.managers[name].isHere() {
						record.Member = member
					}
					c.saved[name] = *record
				}
				isBusy = true
			}
			for _, each := range c.engines {
				each.Follow(c.clock, c.saved, nil)
			}
			for to, envelopes := range e.Collect(func(member string) bool { return c.engines[member] != nil }) {
				var received []Envelope
				if text, err := json.Marshal(envelopes); err != nil || json.Unmarshal(text, &received) != nil {
					c.Fatal("the envelopes are no JSON:", err)
				}
				c.engines[to].Open(c.clock, received)
				isBusy = true
			}
		}
	}
}

func (c *crew) expect(after time.Duration, want ...string) {
	c.Helper()
	c.clock = c.clock.Add(after)
	for _, e := range c.engines {
		e.Step(c.clock)
	}
	c.settle()
	if !slices.Equal(slices.Sorted(slices.Values(c.log)), slices.Sorted(slices.Values(want))) {
		c.Fatalf("got  %q\nwant %q", c.log, want)
	}
	c.log = nil
}

func (c *crew) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

const talkers = `
node "n[1-4]" {
  watts = 10
  power "sim" {}
}
mo_class "room" {
  properties = { heard = 0 }
  event "ask" {}
  event "serve" {}
  event "flip" {}
}
mo_class "system" {
  event "nap" {}
}
mo "room" {
  class = "room"
  nodes = "n[1-4]"
}
mo "hpc" {
  class  = "system"
  parent = "room"
  nodes  = "n[1-2]"
}
am_class "room" {
  manages = ["room"]
  profile = "room"
}
am_class "system" {
  manages = ["system"]
  profile = "system"
}
topology {
  hierarchy {
    over  = "room"
    under = "system"
  }
}
profile "room" { policies = ["greet", "miss", "ask", "hear", "serve", "flip"] }
profile "system" { policies = ["return", "nap", "rouse"] }
profile "other" { policies = ["rouse"] }
policy "greet" {
  on = ["arrival"]
  do = set_property("heard", 10)
}
policy "miss" {
  on = ["departure"]
  do = set_property("heard", 20)
}
policy "ask" {
  on = ["ask"]
  do = request_heartbeat("children")
}
policy "hear" {
  on = ["heartbeat"]
  do = set_property("heard", message.nodes)
}
policy "serve" {
  on = ["serve"]
  do = send("children", "ball")
}
policy "flip" {
  on = ["flip"]
  do = property.heard == 10 ? set_profile("hpc", "other") : set_profile("hpc", "system")
}
policy "return" {
  on = ["ball"]
  do = send("parent", "serve")
}
policy "nap" {
  on = ["nap"]
  do = [keep_awake(1), set_timer("rouse", "90s")]
}
policy "rouse" {
  on = ["rouse"]
  do = wake("all")
}
`

func newTalkers(t *testing.T) (c *crew, a, b *Engine) {
	t.Helper()
	c = newCrew(t, talkers, nil, map[string]string{"a": "room", "b": "hpc"})
	c.expect(0, "a/room: set heard to 10")
	return c, c.engines["a"], c.engines["b"]
}

func TestTheFiveMessagesCrossMembers(t *testing.T) {
	c, a, b := newTalkers(t)
	c.must(a.Raise(c.clock, "room", "flip"))
	// The shadow does not show the first profile yet when the second is given.
	a.managers["room"].properties.set["heard"] = 0
	c.must(a.Raise(c.clock, "room", "flip"))
	c.expect(0, "a/room: gave the profile other to hpc", "b/hpc: room set its profile to other",
		"a/room: gave the profile system to hpc", "b/hpc: room set its profile to system")
	if got := c.saved["hpc"].Profile; got != "system" {
		t.Errorf("the last profile is %s", got)
	}

	c.must(a.Raise(c.clock, "room", "ask"))
	c.expect(0, "a/room: asked for the heartbeat of hpc", "a/room: set heard to 2")

	c.must(a.Raise(c.clock, "room", "serve"))
	c.expect(0, append(slices.Repeat([]string{"a/room: sent ball to hpc", "b/hpc: sent serve to room"}, maxDepth/2),
		"a/room: sent ball to hpc", "a/room: 1 messages were dropped, since the policies keep answering one another")...)

	c.must(b.Stop(c.clock, "ann", "hpc", false))
	c.expect(0, "b/hpc: ann stopped it; its demand stays", "a/room: set heard to 20")
}

func TestAManagerMovesWithItsDemandTimersAndMail(t *testing.T) {
	c, a, b := newTalkers(t)
	c.must(b.Raise(c.clock, "hpc", "nap"))
	b.Yield("hpc")
	c.expect(0, "b/hpc: keep_awake: wants 1 of its 2 nodes, and had wanted 0; set the timer rouse to 1m30s")
	c.must(a.Raise(c.clock, "room", "ask"))
	c.expect(time.Minute, "a/room: asked for the heartbeat of hpc")

	c.give("a", "hpc")
	c.expect(0, "a/room: set heard to 2", "a/room: set heard to 10")
	c.expect(30*time.Second, "a/hpc: wake: wants 2 of its 2 nodes, and had wanted 1")
}

func TestAParentsPoolFollowsAChildThatComesAndGoesElsewhere(t *testing.T) {
	c, _, b := newTalkers(t)
	c.must(b.Arrive(c.clock, Object{Name: "app", Class: "system", Parent: "room"}, []fleet.NodeID{2}))
	c.settle()
	c.give("b", "app")
	if c.saved["room"].Pool != "n4" {
		t.Errorf("after the arrival the room's pool is %s", c.saved["room"].Pool)
	}
	c.must(b.Leave(c.clock, "app"))
	c.expect(0, "a/room: set heard to 20")
	if c.saved["room"].Pool != "n[3-4]" {
		t.Errorf("after the departure the room's pool is %s", c.saved["room"].Pool)
	}
}

func TestManagersArePlacedWithTheirFamiliesNodes(t *testing.T) {
	for name, c := range map[string]struct{ action, owners, want string }{
		"each with its nodes":     {`send("hpc1", "sla_violation")`, "aaaabbbb", "hpc1=a hpc2=b room=leader"},
		"nodes on two members":    {`send("hpc1", "sla_violation")`, "aaabbbbb", "hpc1=leader hpc2=b room=leader"},
		"a node that nobody has":  {`send("hpc1", "sla_violation")`, "aaaa-bbb", "hpc1=a hpc2=leader room=leader"},
		"one child is blocked":    {`block("hpc1")`, "aaaabbbb", "hpc1=a hpc2=b room=a"},
		"any child is given some": {`allocate("children", 1)`, "aaaabbbb", "hpc1=leader hpc2=leader room=leader"},
		"a family on one member":  {`release("children", 1)`, "bbbbbbbb", "hpc1=b hpc2=b room=b"},
	} {
		t.Run(name, func(t *testing.T) {
			// The action is in a profile that the room does not have yet.
			text := strings.NewReplacer(`unblock("hpc1")`, "unblock()", `block("hpc1")`, "block()").Replace(example(t)) +
				"profile \"later\" { policies = [\"later\"] }\npolicy \"later\" { do = " + c.action + " }"
			places := newBench(t, text, "", calm()).Place(func(node string) string {
				return strings.Trim(string(c.owners[node[1]-'1']), "-")
			}, "leader")
			var got []string
			for _, name := range slices.Sorted(maps.Keys(places)) {
				got = append(got, name+"="+places[name])
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
		})
	}
}
