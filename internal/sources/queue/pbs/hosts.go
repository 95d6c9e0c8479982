package pbs

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	availablePrefix = "resources_available."
	assignedPrefix  = "resources_assigned."
	// various is what pbsnodes -a prints where the vnodes of a host differ.
	various = "<various>"
)

// host is one machine. OpenPBS may divide it into several vnodes, such as one for each socket.
type host struct {
	name   string
	vnodes []record
}

func (h host) isSummary() bool { return h.vnodes[0].values[availablePrefix+"vnode"] == various }

func (h host) hasVnodes() bool { return len(h.vnodes) > 1 || h.isSummary() }

func (h host) isOpenPBS() bool {
	return h.vnodes[0].values["ntype"] == "PBS" || h.vnodes[0].values[availablePrefix+"host"] != ""
}

// parseHosts reads the output of pbsnodes with -a, with -av, or with Torque's -x. It names a host as pbsnodes -a does.
func parseHosts(output io.Reader) (hosts []host, err error) {
	text, parse := bufio.NewReader(output), textVnodes
	start, _ := text.Peek(512)
	if bytes.HasPrefix(bytes.TrimLeft(start, "\ufeff \t\r\n"), []byte("<")) {
		parse = xmlVnodes
	}
	vnodes, err := parse(text)
	if err != nil {
		return nil, err
	}
	places := map[string]int{}
	for _, vnode := range vnodes {
		if _, hasState := vnode.values["state"]; !hasState {
			continue
		}
		name := cmp.Or(vnode.values[availablePrefix+"host"], vnode.name)
		if i, isListed := places[strings.ToLower(name)]; isListed {
			hosts[i].name, hosts[i].vnodes = name, append(hosts[i].vnodes, vnode)
			continue
		}
		places[strings.ToLower(name)] = len(hosts)
		hosts = append(hosts, host{vnode.name, []record{vnode}})
	}
	if len(hosts) == 0 {
		return nil, errors.New("its output has no node with a state")
	}
	return hosts, nil
}

// textVnodes takes a line that is no attribute for the name of the next vnode. The exception is a comment of several
// lines, which OpenPBS prints as it is. It shows by the attributes of the same vnode going on after it.
func textVnodes(text io.Reader) (vnodes []record, err error) {
	var (
		key   string
		loose []string // The lines since the last attribute.
	)
	lines := lineScanner(text)
	for lines.Scan() {
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		name, value, isAttribute := cutAttribute(line, "  ")
		if !isAttribute {
			loose = append(loose, line)
			continue
		}
		var values map[string]string
		if len(vnodes) > 0 {
			values = vnodes[len(vnodes)-1].values
		}
		_, isRepeated := values[name]
		heading := lastHeading(loose)
		switch {
		case key == "comment" && !isRepeated && name != "Mom":
			values[key] = strings.Join(slices.Insert(loose, 0, values[key]), "\n")
		case heading != "":
			values = map[string]string{}
			vnodes = append(vnodes, record{heading, values})
		}
		if values != nil {
			key, values[name] = name, value
		}
		loose = loose[:0]
	}
	return vnodes, lines.Err()
}

func lastHeading(lines []string) string {
	for _, line := range slices.Backward(lines) {
		if words := strings.Fields(line); len(words) == 1 && strings.HasPrefix(line, words[0]) {
			return words[0]
		}
	}
	return ""
}

func xmlVnodes(text io.Reader) (vnodes []record, err error) {
	var data struct {
		Node []struct {
			Fields []struct {
				XMLName xml.Name
				Text    string `xml:",chardata"`
			} `xml:",any"`
		}
	}
	if err := xml.NewDecoder(text).Decode(&data); err != nil {
		return nil, fmt.Errorf("its output is not that of pbsnodes -x: %w", err)
	}
	for _, node := range data.Node {
		values := map[string]string{}
		for _, field := range node.Fields {
			values[field.XMLName.Local] = field.Text
		}
		vnodes = append(vnodes, record{values["name"], values})
	}
	return vnodes, nil
}
