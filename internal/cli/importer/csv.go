package importer

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

var outletNumber = regexp.MustCompile(`^[1-9]\d*$`)

// CSV imports an inventory that has a row for each node.
func CSV(path string) (*Result, error) {
	t, err := readTable(path)
	if err != nil {
		return nil, err
	}
	s := newSite()
	s.adaptNetBox(path, t)
	positions, tagColumns := s.columns(path, t)
	if len(t.Rows) > maxNodes {
		s.tooMany(Place{path, t.Rows[maxNodes].Line})
	}
	if len(s.faults) > 0 {
		return nil, s.faults
	}
	var capacities []string
	for _, column := range slices.Concat([]string{"cores", "memory_gb", "memory", "gpus"}, sortedKeys(positions)) {
		if _, found := positions[column]; found && !slices.Contains(capacities, column) && resourceOf(column) != "" {
			if slices.ContainsFunc(capacities, func(other string) bool { return resourceOf(other) == resourceOf(column) }) {
				s.reject(Place{File: path}, "two columns give %s: remove one", resourceOf(column))
			}
			capacities = append(capacities, column)
		}
	}
	spellings := map[string]string{}
	for _, cells := range t.Rows {
		row{s, Place{path, cells.Line}, cells.Cells, positions, tagColumns, spellings}.read(capacities)
	}
	s.noteUnswitched()
	return s.finish(path)
}

func readTable(path string) (*table.Table, error) {
	content, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	t, err := table.Parse(string(content))
	if fault, hasLine := errors.AsType[*table.Error](err); hasLine {
		return nil, Faults{{Place{path, fault.Line}, "this line " + fault.Problem}}
	} else if err != nil {
		return nil, Faults{{Place{File: path}, err.Error()}}
	}
	return t, nil
}

// resourceOf returns the resource that a column gives, or "".
func resourceOf(column string) string {
	if own, found := strings.CutPrefix(column, capacityPrefix); found {
		return own
	}
	return map[string]string{"cores": "cores", "memory_gb": "memory_gb", "memory": "memory_gb", "gpus": "gpus"}[column]
}

func (r row) read(capacities []string) {
	switch name := r.cell("name"); {
	case name == "":
		r.reject(r.at, "this row has no name: add one, or remove the row")
		return
	case table.IsSummaryLabel(name):
		r.reject(r.at, "this row looks like a total, and not a node: remove it")
		return
	}
	var n node
	alwaysOn := r.isTrue("always_on")
	if alwaysOn {
		n.set("always_on", code("true"))
	}
	for _, column := range []string{"watts", "standby_watts"} {
		if value := r.number(column, watts); value != "" {
			n.set(column, code(value))
		}
	}
	if value := r.number("cost_per_hour", unitless); value != "" {
		n.set("cost_per_hour", code(value))
	}
	var amounts []expr
	for _, column := range capacities {
		units := unitless
		if resourceOf(column) == "memory_gb" {
			units = gigabytes
		}
		if value := r.number(column, units); value != "" {
			amounts = append(amounts, code(resourceOf(column)+" = "+value))
		}
	}
	if len(amounts) > 0 {
		n.set("capacity", joined("{ ", ", ", " }", amounts))
	}
	if tags := r.tags(); len(tags) > 0 {
		n.set("tags", list(collect.Map(tags, literal)))
	}
	for _, column := range []string{"run_needs", "on_needs", "off_needs", "powered_by"} {
		if value, given := r.need(column); given {
			n.set(column, value)
		}
	}
	n.power = r.devices()
	if len(n.power) == 0 && !alwaysOn {
		n.power = []*power{{kind: "reported"}}
	}
	for _, name := range r.hosts(r.at, "name", r.cell("name")) {
		added := r.add(r.at, name)
		if added != nil {
			added.attributes, added.power = n.attributes, n.power
		}
	}
}

// has says whether the row has a device, and notes the cells that are of no use without one.
func (r row) has(device string, details ...string) bool {
	if r.cell(device) != "" {
		return true
	}
	if given := slices.DeleteFunc(details, func(column string) bool { return r.raw(column) == "" }); len(given) > 0 {
		r.note(r.at, "", "not carried over, since there is no %s: %s", device, strings.Join(given, ", "))
	}
	return false
}

func (r row) devices() (devices []*power) {
	if r.has("bmc_address", "bmc_user", "bmc_password") {
		devices = append(devices, r.bmcBlock("ipmi", r.bmc()))
	}
	if r.has("pdu_address", "outlet", "pdu_model", "pdu_community") {
		devices = append(devices, r.outlet())
	}
	if len(devices) == 2 {
		r.note(r.at, "", "the outlet is a fallback for the BMC, and is cut only after force_after: set that to allow it")
	}
	if r.has("instance_id", "region") {
		if len(devices) > 0 {
			r.reject(r.at, "an EC2 instance has no BMC or outlet: remove one of them from this row")
		}
		p := &power{kind: "ec2"}
		p.set("instance_id", literal(r.cell("instance_id")))
		p.setIfGiven("region", r.cell("region"))
		devices = append(devices, p)
	}
	return devices
}

func (r row) bmc() bmc {
	b := bmc{at: r.at, address: r.address("bmc_address"), user: r.cell("bmc_user"), password: r.raw("bmc_password")}
	b.hidesUser = b.user == b.password
	return b
}

func (r row) outlet() *power {
	outlet, model := r.number("outlet", unitless), strings.ToLower(r.cell("pdu_model"))
	if !outletNumber.MatchString(outlet) {
		r.reject(r.at, "a row with a PDU needs an outlet: give one whole number, counting from 1")
	}
	if model == "" {
		r.reject(r.at, `a row with a PDU needs a pdu_model, since vendors differ on what means off: add one, such as "apc"`)
	}
	p := &power{kind: "snmp"}
	p.set("address", text(r.address("pdu_address")))
	p.set("community", code(r.secret(r.at, "pdu_community", r.raw("pdu_community"))))
	p.set("model", literal(model))
	p.set("outlet", integer(outlet))
	return p
}

// noteUnswitched names the nodes that have no device, in one note at the first of them.
func (s *site) noteUnswitched() {
	var first Place
	for _, n := range s.nodes {
		if len(n.power) > 0 && n.power[0].kind == "reported" {
			first = cmp.Or(first, n.at)
			s.note(first, n.name, `there is no BMC, outlet or instance: replace power "reported", which switches nothing, with a block that does, or with always_on`)
		}
	}
}
