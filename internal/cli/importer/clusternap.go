package importer

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

var (
	clusterNapKeys = map[string][]string{
		"node":    {"name", "type", "run_dependencies", "on_dependencies", "off_dependencies", "on_command", "off_command"},
		"command": {"name", "command_line"},
		"type":    {"name", "energy_coeff"},
	}
	decimal = regexp.MustCompile(`^\d+(\.\d+)?$`)
)

type clusterNap struct {
	*site
	// named holds the definitions by kind, and then by name.
	named map[string]map[string]definition
	// nodeByOffCommand maps each off command to the first node that has it.
	nodeByOffCommand map[string]string
	// opaque holds the commands that are carried over without being understood.
	opaque []*command
}

// ClusterNap imports the *.conf files of ClusterNap's configuration directory.
func ClusterNap(dir string) (*Result, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	c := &clusterNap{site: newSite(), named: map[string]map[string]definition{"node": {}, "command": {}, "type": {}}, nodeByOffCommand: map[string]string{}}
	files := 0
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".conf") || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		lines, err := c.readLines(filepath.Join(dir, entry.Name()))
		files++
		if err != nil {
			return nil, err
		}
		for _, d := range c.definitions(lines) {
			c.declare(d)
		}
	}
	if files == 0 {
		return nil, fmt.Errorf("%s has no *.conf files: name ClusterNap's config directory", dir)
	}
	if len(c.faults) == 0 {
		for _, n := range c.nodes {
			c.describe(n, c.named["node"][n.name])
		}
		c.withholdKnownSecrets()
	}
	return c.finish(dir)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (c *clusterNap) declare(d definition) {
	name := d.fields["name"].text
	earlier, taken := c.named[d.kind][name]
	switch {
	case c.named[d.kind] == nil:
		c.reject(d.at, "this defines neither a node, a command nor a type: correct it or remove it")
		return
	case taken:
		c.reject(d.at, "the %s %s is already defined at %s: remove or rename one", d.kind, name, earlier.at)
	case d.kind == "node":
		c.add(d.at, name)
	}
	c.named[d.kind][name] = d
	for key, field := range d.fields {
		if field.text != "" && !slices.Contains(clusterNapKeys[d.kind], key) {
			c.note(field.at, "", "%s is not carried over", key)
		}
	}
}

// alternatives reads dependencies, in which "," binds more tightly than "|".
func (c *clusterNap) alternatives(field line) (alternatives [][]string) {
	if field.text == "" {
		return nil
	}
	for alternative := range strings.SplitSeq(field.text, "|") {
		names := collect.Map(strings.Split(alternative, ","), strings.TrimSpace)
		for _, name := range names {
			if c.byName[name] == nil {
				c.reject(field.at, "the dependency %q is not a defined node: define it or remove it", name)
			}
		}
		alternatives = append(alternatives, names)
	}
	return alternatives
}

var dependencyKinds = []string{"run", "on", "off"}

func (c *clusterNap) isRoot(name string) bool {
	return slices.ContainsFunc(dependencyKinds, func(kind string) bool {
		return slices.Contains(slices.Concat(c.alternatives(c.named["node"][name].fields[kind+"_dependencies"])...), name)
	})
}

func (c *clusterNap) describe(n *node, d definition) {
	root := c.isRoot(n.name)
	if root {
		n.set("always_on", code("true"))
	}
	c.describeType(n, d.fields["type"])
	for _, kind := range dependencyKinds {
		field := d.fields[kind+"_dependencies"]
		alternatives := c.alternatives(field)
		for i := range alternatives {
			alternatives[i] = slices.DeleteFunc(alternatives[i], func(name string) bool { return name == n.name })
		}
		switch {
		case len(slices.Concat(alternatives...)) == 0:
		case root && kind != "run" || slices.ContainsFunc(alternatives, func(names []string) bool { return len(names) == 0 }):
			c.note(field.at, n.name, "always_on, since it depends on itself, so its %s_dependencies are not carried over", kind)
		default:
			n.set(kind+"_needs", need(alternatives...))
		}
	}
	starts, stops := c.commands(n, "on", d.fields["on_command"]), c.commands(n, "off", d.fields["off_command"])
	if root {
		for _, cmd := range slices.Concat(starts, stops) {
			if !cmd.doesNothing() {
				c.note(cmd.at, n.name, "always_on, since it depends on itself, so its %s_command is not carried over", cmd.operation)
			}
		}
		return
	}
	for _, operation := range []string{"on", "off"} {
		if d.fields[operation+"_command"].text == "" {
			c.note(d.at, n.name, "there is no %s_command, so napctl cannot switch it %[1]s: add a power block that can", operation)
		}
	}
	c.describePower(n, starts, stops)
}

func (c *clusterNap) describeType(n *node, field line) {
	if field.text == "" {
		return
	}
	switch weight := c.named["type"][field.text].fields["energy_coeff"]; {
	case decimal.MatchString(weight.text):
		n.set("watts", code(weight.text))
		c.note(weight.at, "", "energy_coeff became watts, but is only a weight: put in what the nodes draw")
	case weight.text != "":
		c.note(weight.at, "", "energy_coeff is not a number, and is not carried over")
	default:
		c.note(field.at, n.name, "its type has no energy_coeff: add watts")
	}
	n.set("tags", list([]expr{literal(field.text)}))
}

// commands reads the alternatives "host, user, name!argument!argument".
func (c *clusterNap) commands(n *node, operation string, field line) (commands []*command) {
	if field.text == "" {
		return nil
	}
	for alternative := range strings.SplitSeq(field.text, "|") {
		parts := strings.SplitN(alternative, ",", 3)
		if len(parts) < 3 || strings.TrimSpace(parts[2]) == "" {
			c.reject(field.at, `each alternative of %s_command must be "host, user, command": correct it`, operation)
			continue
		}
		cmd := &command{node: n, operation: operation, at: field.at, written: field.at, host: strings.TrimSpace(parts[0]), user: strings.TrimSpace(parts[1])}
		call := strings.Split(parts[2], "!")
		name := strings.TrimSpace(call[0])
		template, arguments := strings.TrimSpace(parts[2]), call[1:]
		if d, defined := c.named["command"][name]; defined {
			template, cmd.written = d.fields["command_line"].text, d.fields["command_line"].at
		} else if len(arguments) > 0 && keyName.MatchString(name) {
			c.reject(field.at, "the command %s is not defined: define it", name)
			continue
		} else {
			// Older files have the command line here.
			arguments = nil
		}
		c.countBytes(field.at, len(template)+strings.Count(template, "$ARG")*len(alternative))
		if c.isOverLimit() {
			break
		}
		isValid := c.expand(cmd, template, arguments)
		if isValid {
			commands = append(commands, cmd)
		}
	}
	return commands
}
