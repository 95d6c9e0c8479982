package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/providers/all"
)

// blockPages says where each block and its attributes are explained. KIND stands for the block's first label.
var blockPages = map[string]string{
	"variable": "configuration.md#variables-and-locals", "locals": "configuration.md#variables-and-locals",
	"node": nodePages, "nodes": "configuration.md#inventories", "discover": "configuration.md#discover providers/ec2.md",
	"provider": "providers/KIND.md", "power": "providers/KIND.md configuration.md#several-power-blocks", "hypervisor": "providers/KIND.md",
	"ready": "configuration.md#ready-and-idle", "idle": "configuration.md#ready-and-idle", "level": "../concepts/heat.md#a-nodes-draw",
	"before_stop": "configuration.md#before_stop-and-after_start", "after_start": "configuration.md#before_stop-and-after_start",
	"demand": "configuration.md#demand-and-limit", "limit": "configuration.md#demand-and-limit", "during": "configuration.md#during",
	"cap": "../concepts/caps.md#the-cap-block", "flexible": "configuration.md#flexible",
	"settings": "configuration.md#settings", "moved": "configuration.md#moved", "freeze": "../guides/maintenance.md#pausing",
	"meter": "measurements.md#meters sources.md", "signal": "../concepts/signals.md sources.md", "feed": "workloads.md#readings", "notify": "notifications.md", "queue": "schedulers.md", "thermal": "../concepts/heat.md#the-room",
	"state": "../concepts/state.md#in-etcd", "cluster": "../guides/high-availability.md#who-does-what", "steering": "../concepts/steering.md#the-steering-block",
	"vm": "../concepts/vms.md#which-vms", "vms": "../concepts/vms.md#which-vms", "sla": "../concepts/vms.md#profit", "placement": "../concepts/vms.md#the-placement-block",
	"mo_class": managerPage, "mo": managerPage, "am_class": managerPage, "topology": managerPage, "hierarchy": managerPage, "peers": managerPage,
	"policy": managerPage, "profile": managerPage, "event": "../concepts/managers.md#the-loop", "sensor": "../concepts/managers.md#sensors sources.md", "actuator": "../concepts/managers.md#actuators",
	"simulation": "../guides/simulating.md#the-simulation-block", "system": "../guides/simulating.md#systems ../concepts/steering.md#simulating",
	"application": "../guides/simulating.md#applications", "failure": "../guides/simulating.md#failures",
	"jobs": "workloads.md", "requests": "workloads.md", "utilisation": "workloads.md",
}

const (
	nodePages   = "configuration.md#nodes"
	managerPage = "../concepts/managers.md#blocks"
)

// diagnose loads a configuration of one file.
func diagnose(t *testing.T, text string) config.Diagnostics {
	input := config.Input{Dir: t.TempDir()}
	for _, kind := range all.Kinds() {
		input.Kinds = append(input.Kinds, kind.ProviderKind)
	}
	must(t, os.WriteFile(filepath.Join(input.Dir, "main.hcl"), []byte(text), 0o600))
	_, err := config.Load(input)
	diagnostics, _ := errors.AsType[config.Diagnostics](err)
	return diagnostics
}

// block is one of the language's. Its title has its kind, if there are several.
type block struct {
	typ, kind, title    string
	parents, attributes []string
}

// explorer learns the language from the choices that errors offer for a name that is like no other.
type explorer struct {
	*testing.T
	blocks []*block
}

var (
	numberSources = []string{"exec", "http", "prometheus", "snmp", "nut"}
	// sourcesOf has the blocks whose first attribute says what kind they are.
	sourcesOf = map[string][]string{"meter": numberSources, "signal": numberSources, "sensor": append(slices.Clip(numberSources), "late_after")}
)

const nonsense = "qqqqqqqqqqqq"

var choices = regexp.MustCompile(`Use one of: (.*)\.`)

// ask puts a line inside some open blocks, and returns the first error that is about it.
func (e *explorer) ask(open []string, line string) (summary string, offered []string) {
	text := strings.Join(append(slices.Clone(open), line), "\n")
	for _, d := range diagnose(e.T, text+strings.Repeat("\n}", len(open))) {
		if d.Line != strings.Count(text, "\n")+1 {
			continue
		} else if list := choices.FindStringSubmatch(d.Detail); list != nil {
			return d.Summary, strings.Split(list[1], ", ")
		} else if strings.Contains(d.Summary, "label") {
			return d.Summary, nil
		}
	}
	return "", nil
}

func (e *explorer) explore(open []string, parent string) {
	_, types := e.ask(open, nonsense+" {}")
	for _, typ := range types {
		labels := ""
		summary, kinds := e.ask(open, typ+" {}")
		for range 2 {
			if strings.Contains(summary, "label") {
				labels += ` "` + nonsense + `"`
				summary, kinds = e.ask(open, typ+labels+" {}")
			}
		}
		if sources := sourcesOf[typ]; sources != nil {
			if parent == "`simulation`" {
				e.enter(append(open, typ+labels+" {"), parent, block{typ: "feed", title: "`" + typ + "` of a simulation"})
				continue
			}
			for _, source := range sources {
				e.enter(append(open, typ+" \"s\" {\n"+source+` = ""`), parent, block{typ: typ, title: "`" + typ + "` with `" + source + "`"})
			}
			continue
		}
		if len(kinds) == 0 {
			e.enter(append(open, typ+labels+" {"), parent, block{typ: typ, title: "`" + typ + "`"})
		}
		for _, kind := range kinds {
			e.enter(append(open, typ+strings.Replace(labels, nonsense, kind, 1)+" {"), parent, block{typ: typ, kind: kind, title: fmt.Sprintf("`%s %q`", typ, kind)})
		}
	}
}

func (e *explorer) enter(open []string, parent string, b block) {
	if i := slices.IndexFunc(e.blocks, func(known *block) bool { return known.title == b.title }); i >= 0 {
		e.blocks[i].parents = append(e.blocks[i].parents, parent)
		return
	}
	b.parents = []string{parent}
	_, b.attributes = e.ask(open, nonsense+" = 1")
	e.blocks = append(e.blocks, &b)
	e.explore(slices.Clip(open), "`"+b.typ+"`")
}

func TestReferenceHasEveryBlockAndAttribute(t *testing.T) {
	t.Parallel()
	e := &explorer{T: t}
	e.explore(nil, "")
	attributesOf := func(typ, kind string) []string {
		return e.blocks[slices.IndexFunc(e.blocks, func(b *block) bool { return b.typ == typ && b.kind == kind })].attributes
	}
	text := "# Blocks\n\nThis page is made from the code. It has every block and attribute of the [configuration](configuration.md), and links to their meaning.\n\n" +
		"| Block | Inside | Attributes | Explained in |\n|---|---|---|---|\n"
	for _, b := range e.blocks {
		attributes, listed := b.attributes, ""
		if like := map[string][2]string{"nodes": {"node"}, "discover": {"node"}, "vms": {"vm"}, "power": {"provider", b.kind}}[b.typ]; like[0] != "" {
			shared := attributesOf(like[0], like[1])
			attributes = slices.DeleteFunc(slices.Clone(attributes), func(name string) bool { return slices.Contains(shared, name) })
			listed = "Those of its `" + like[0] + "`, and "
			if like[1] == "" {
				listed = "Those of `" + like[0] + "`, and "
			}
			if len(attributes)+len(shared) != len(b.attributes) {
				t.Errorf("%s lacks an attribute of %s", b.title, like[0])
			}
		}
		if len(attributes) > 0 {
			listed += "`" + strings.Join(attributes, "`, `") + "`"
		}
		var links, explained []string
		for target := range strings.FieldsSeq(strings.ReplaceAll(blockPages[b.typ], "KIND", b.kind)) {
			name, _, _ := strings.Cut(target, "#")
			p := readPage(t, path.Join("docs/reference", name))
			links = append(links, fmt.Sprintf("[%s](%s)", strings.TrimSuffix(path.Base(name), ".md"), target))
			explained = append(explained, namesIn(p.prose())...)
			explained = append(explained, identifier.FindAllString(strings.Join(p.blocks("hcl"), ""), -1)...)
		}
		for _, name := range append(slices.Clone(attributes), b.typ) {
			if !slices.Contains(explained, name) && name != "provider" && name != "power" && name != "feed" {
				t.Errorf("%s of %s is not in %q", name, b.title, blockPages[b.typ])
			}
		}
		text += fmt.Sprintf("| %s | %s | %s | %s |\n", b.title, strings.Join(slices.Compact(b.parents), ", "), listed, strings.Join(links, ", "))
	}
	wantGenerated(t, "docs/reference/blocks.md", text)
}

// Most are fragments, which name nodes and files that they do not have. Those that name their file are run by TestManual.
func TestConfigurationsInTheManualUseNamesThatExist(t *testing.T) {
	t.Parallel()
	wrong := regexp.MustCompile(`(?i)^Unknown (attribute|block|kind|provider|function)|^(Block|Attribute) expected|labels|syntax`)
	for _, p := range manual(t) {
		for _, text := range p.blocks("hcl") {
			if strings.HasPrefix(text, "power ") {
				text = "node \"n\" {\n" + text + "}\n"
			}
			for _, d := range diagnose(t, text) {
				if wrong.MatchString(d.Summary) {
					t.Errorf("%s: %s: %s\n%s", p.name, d.Summary, d.Detail, text)
				}
			}
		}
	}
}
