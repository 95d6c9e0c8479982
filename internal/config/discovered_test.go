package config_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/config/devicelist"
)

func TestDiscoveredNodesJoinTheFleetAndLeaveTheDigestAlone(t *testing.T) {
	const text = `
node "declared" {
  power "bmc" { address = "i-2" }
}
discover "bmc" "dev" {
  match_tags = { Env = "dev" }
  port       = 7
  watts      = lookup(each.value.tags, "Watts", 1)
  tags       = ["cloud"]
}
discover "bmc" "more" { match_tags = { Team = "x" } }
demand "two" { needs = at_least(2, tagged("cloud")) }`
	declared := mustLoad(t, source(t, text))
	if need := declared.Demands[0].Needs; need.Holds(func(fleet.NodeID) bool { return true }) {
		t.Error("two of no nodes hold")
	}
	site, err := declared.WithDiscovered(map[string]devicelist.Listing{
		"dev":  {Found: []fleet.FoundDevice{{ID: "i-3", Tags: map[string]string{"Watts": "5"}}, {ID: "i-2"}, {ID: "i-1"}}},
		"more": {Found: []fleet.FoundDevice{{ID: "i-1"}, {ID: "i-4"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, node := range site.Fleet.Nodes {
		settings := node.Devices[0].Settings
		got = append(got, fmt.Sprint(node.Name, " ", node.Watts.Watts(), node.Tags, settings.Get("address").Text, " ", settings.Get("port").Int))
	}
	if want := []string{"declared 0 []i-2 0", "i-1 1 [cloud dev more]i-1 7", "i-3 5 [cloud dev]i-3 7", "i-4 0 [more]i-4 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if site.Digest().Whole != declared.Digest().Whole {
		t.Error("the digest has changed")
	}
}

func TestFaultyDiscoverAndQueueBlocks(t *testing.T) {
	for text, want := range map[string]string{
		`discover "plug" "x" {}`:                   "Unknown kind",
		`discover "bmc" "x" {}`:                    "Missing match_tags",
		`discover "bmc" "x" { match_tags = {} }`:   "Invalid match_tags",
		`discover "bmc" "x" { match_tags = null }`: "Invalid match_tags",
		`queue "lsf" { nodes = "head" }`:           "Unknown kind",
		`queue "pbs" {}`:                           "Missing nodes",
		"queue \"pbs\" { nodes = \"head\" }\nqueue \"slurm\" { nodes = \"head\" }": "Node in two queues",
	} {
		_, err := config.Load(source(t, head+text))
		if diagnostics, _ := errors.AsType[config.Diagnostics](err); len(diagnostics) != 1 || diagnostics[0].Summary != want {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestTheOrderOfADiscoverBlocksHooksIsInTheDigest(t *testing.T) {
	digest := func(first, second string) string {
		return mustLoad(t, source(t, fmt.Sprintf(`discover "bmc" "dev" {
  match_tags = { Env = "dev" }
  before_stop { command = [%q] }
  before_stop { command = [%q] }
}`, first, second))).Digest().Whole
	}
	if digest("a", "b") == digest("b", "a") {
		t.Error("swapping two hooks is no change")
	}
}
