package decode

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// settingType takes a lost that is nil for a type that is no secret.
func settingType(lost func(fleet.Secret) *fleet.Setting, decode func(cty.Value, *site) fleet.Setting) *valueType[*fleet.Setting] {
	return &valueType[*fleet.Setting]{lost: lost, decode: func(v cty.Value, at *site) *fleet.Setting { return new(decode(v, at)) }}
}

func lostSetting(lost fleet.Secret) *fleet.Setting { return &fleet.Setting{Secret: lost} }

var settingTypes = map[fleet.AttributeType]*valueType[*fleet.Setting]{
	fleet.TypeText: settingType(nil, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{Text: decodeText(v, at)}
	}),
	fleet.TypeInt: settingType(nil, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{Int: decodeInt(v, at)}
	}),
	fleet.TypeBool: settingType(nil, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{Bool: decodeBool(v, at)}
	}),
	fleet.TypeDuration: settingType(nil, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{Duration: decodeDuration(v, at)}
	}),
	fleet.TypeTextList: settingType(nil, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{TextList: decodeTextList(v, at)}
	}),
	fleet.TypeIntList: settingType(nil, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{IntList: decodeIntList(v, at)}
	}),
	fleet.TypeSecret: settingType(lostSetting, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{Secret: decodeSecret(v, at)}
	}),
	fleet.TypeSecretMap: settingType(lostSetting, func(v cty.Value, at *site) fleet.Setting {
		return fleet.Setting{SecretMap: decodeSecretMap(v, at)}
	}),
}

// provider is a kind and the defaults of its provider block.
type provider struct {
	fleet.ProviderKind
	schema   schema
	defaults settingFields
	// faulty says that the defaults may not be what the user meant.
	faulty bool
	// bare is the description that power blocks with no attributes share.
	bare *description
}

// settingFields has a field, which may be nil, for each attribute of a kind.
type settingFields []*field[*fleet.Setting]

func (s settingFields) vary() bool { return slices.ContainsFunc(s, (*field[*fleet.Setting]).varies) }

type powerBlock struct {
	*provider
	block *syntax.Block
	own   settingFields
	use   *field[[]string]
	feed  *field[string]
	// discovered says that each node's name is its device's ID.
	discovered bool
	// misspelt says that one of its attributes is unknown.
	misspelt bool
	// described is set once it is known, if it is the same for every node.
	described *description
}

type description struct {
	settings fleet.Settings
	info     fleet.DeviceInfo
	ok       bool
}

func newProvider(kind fleet.ProviderKind) *provider {
	p := &provider{ProviderKind: kind, defaults: make(settingFields, len(kind.Attributes))}
	for _, attribute := range kind.Attributes {
		p.schema.attributes = append(p.schema.attributes, attribute.Name)
	}
	return p
}

func (l *loader) declareProviders(kinds []fleet.ProviderKind, blocks []*syntax.Block) {
	l.providers = map[string]*provider{}
	for _, kind := range kinds {
		p := newProvider(kind)
		p.faulty, l.providers[kind.Name] = l.scope.Incomplete, p
	}
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		label, unique := l.uniqueLabel(block, "KIND", seen)
		if label == "" {
			for _, p := range l.providers {
				p.faulty = true
			}
		} else if p, exact := l.findProvider(block, label); p != nil && (!exact || !unique) {
			p.faulty = true
		} else if p != nil {
			var misspelt bool
			p.defaults, misspelt = l.declareSettings(p, block, p.schema)
			p.faulty = p.faulty || misspelt
		}
	}
}

// findProvider returns the provider of a kind, or else the one it suggests.
func (l *loader) findProvider(block *syntax.Block, kind string) (p *provider, exact bool) {
	if p := l.providers[kind]; p != nil {
		return p, true
	}
	return l.providers[l.reportUnknown(block.Pos, "napctl", "provider", kind, slices.Sorted(maps.Keys(l.providers)))], false
}

func (l *loader) declareSettings(p *provider, block *syntax.Block, s schema) (fields settingFields, misspelt bool) {
	c := l.contents(block.Body, s, "The "+p.Name+" provider")
	fields = make(settingFields, len(p.Attributes))
	for i, attribute := range p.Attributes {
		fields[i] = nodeField(l, c.attribute(attribute.Name), settingTypes[attribute.Type])
	}
	return fields, len(c.intended) > 0
}

// declarePower returns nil for a block of no known kind.
func (l *loader) declarePower(block *syntax.Block) *powerBlock {
	kind, ok := l.label(block, "KIND")
	if !ok {
		return nil
	}
	p, exact := l.findProvider(block, kind)
	if !exact {
		return nil
	}
	power := &powerBlock{provider: p, block: block}
	power.own, power.misspelt = l.declareSettings(p, block, schema{attributes: append(slices.Clone(p.schema.attributes), "use", "feed")})
	own := contents{attributes: block.Attributes}
	power.use, power.feed = nodeField(l, own.attribute("use"), useType), nodeField(l, own.attribute("feed"), labelType)
	if len(block.Attributes) == 0 {
		power.described = p.bare
	}
	return power
}

func (l *loader) decodeDevice(power *powerBlock, each *eval.Each) (fleet.Device, bool) {
	if power == nil {
		return fleet.Device{}, false
	}
	d := power.described
	if d == nil {
		varies := power.discovered || power.own.vary() || power.defaults.vary()
		d = l.describe(power, each, varies)
		if !varies {
			power.described = d
			if d.ok && len(power.block.Attributes) == 0 {
				power.bare = d
			}
		}
	}
	return fleet.Device{Node: each.Name, Kind: power.Name, Settings: d.settings, DeviceInfo: d.info}, d.ok
}

func (l *loader) describe(power *powerBlock, each *eval.Each, varies bool) *description {
	report := func(p diag.Diagnostic) {
		if varies && !power.discovered {
			l.report.AddFor(p.Pos, each.Name, p)
		} else {
			l.report.Add(p)
		}
	}
	d := &description{settings: fleet.Settings{}}
	trusted := !power.misspelt && !power.faulty
	complete, lost := trusted, fleet.Settings{}
	for i, attribute := range power.Attributes {
		value, state := power.own[i].get(each)
		if state == unset {
			value, state = power.defaults[i].get(each)
		}
		switch {
		case power.discovered && attribute.Name == power.DiscoveredBy:
			d.settings[attribute.Name] = &fleet.Setting{Text: each.Name}
		case state == set && value != nil && value.Secret.Err() != nil:
			d.settings[attribute.Name], lost[attribute.Name] = standIn, value
		case state == set:
			d.settings[attribute.Name] = cmp.Or(value, standIn)
		case state == invalid:
			complete = false
		case attribute.Required:
			complete = false
			if trusted && power.block.Type == "hypervisor" {
				l.report.Errorf(power.block.Pos, "Missing "+attribute.Name, "This hypervisor block requires %s. Set it.", attribute.Name)
			} else if trusted {
				l.report.Errorf(power.block.Pos, "Missing "+attribute.Name,
					"This power block requires %s. Set it here, or in a provider %q block.", attribute.Name, power.Name)
			}
		}
	}
	if !complete {
		return d
	}
	var err error
	d.info, err = power.Describe(d.settings)
	if err != nil && l.fresh != nil {
		err = l.describeWithoutSecrets(power, d, lost, err)
	}
	d.ok = err == nil
	maps.Copy(d.settings, lost)
	if l.withoutSecrets {
		maps.DeleteFunc(d.settings, func(_ string, s *fleet.Setting) bool { return s == standIn })
	}
	for _, err := range separate(err) {
		fault, isSetting := errors.AsType[*fleet.SettingError](err)
		if !isSetting {
			report(diag.Errorf(power.block.Pos, "Invalid "+power.block.Type+" block", "%v.", err))
		} else if attribute := power.source(fault.Attribute); attribute != nil {
			report(diag.Errorf(attribute.Pos, "Invalid "+fault.Attribute, "%v.", fault))
		} else {
			l.report.Errorf(power.block.Pos, "Missing "+fault.Attribute, "%v.", fault)
		}
	}
	return d
}

// describeWithoutSecrets takes a device's secrets as lost if they no longer suit it, as when one is cut short. The rest was accepted.
func (l *loader) describeWithoutSecrets(power *powerBlock, d *description, lost fleet.Settings, cause error) (err error) {
	for _, attribute := range power.Attributes {
		if settingTypes[attribute.Type].lost != nil && d.settings.Has(attribute.Name) {
			d.settings[attribute.Name], lost[attribute.Name] = standIn, lostSetting(l.lose(cause.Error()))
		}
	}
	d.info, err = power.Describe(d.settings)
	return err
}

// source returns the attribute that gives a setting, or nil.
func (p *powerBlock) source(name string) *syntax.Attribute {
	i := slices.Index(p.schema.attributes, name)
	switch {
	case i >= 0 && p.own[i] != nil:
		return p.own[i].attribute
	case i >= 0 && p.defaults[i] != nil:
		return p.defaults[i].attribute
	}
	return nil
}

// claimDevice refuses a second node on one device: stopping either would stop both.
func (l *loader) claimDevice(power *powerBlock, device fleet.Device, id fleet.NodeID) {
	if device.Identity == "" {
		return
	}
	if l.identities == nil {
		l.identities = make(map[string]fleet.NodeID, len(l.nodes))
	}
	if first, isOthers := l.claim(device.Identity, id); isOthers {
		l.report.AddFor(power.block.Pos, device.Node, diag.Errorf(power.block.Pos, "Two nodes on one device",
			"Its device, %s, also belongs to %s (%s), so switching one would switch the other. Give each node its own.",
			device.Identity, l.nodes[first].Name, l.owners[first].block.Pos))
	} else if first, isOthers := l.claim(device.StatusSource, id); isOthers {
		l.report.AddFor(power.block.Pos, device.Node, diag.Errorf(power.block.Pos, "Two nodes with one status",
			"Its state is read from %s, as that of %s (%s) is, so one of them could read as off while it is on. Give each node its own.",
			device.StatusSource, l.nodes[first].Name, l.owners[first].block.Pos))
	}
}

// claim gives a node the name of something that no other may have, unless the name is empty or taken.
func (l *loader) claim(name string, id fleet.NodeID) (first fleet.NodeID, isOthers bool) {
	first, taken := l.identities[name]
	if !taken && name != "" {
		l.identities[name] = id
	}
	return first, taken && first != id
}

// deviceNeeds returns the other nodes that a device is switched through.
func (l *loader) deviceNeeds(power *powerBlock, device fleet.Device) []fleet.NodeID {
	var ids []fleet.NodeID
	for _, name := range device.Needs {
		id, found := l.ids[name]
		if found && name != device.Node && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		if found || l.excuses(name) {
			continue
		}
		pos := power.block.Pos
		for _, attribute := range power.schema.attributes {
			if device.Settings.Has(attribute) && device.Settings.Get(attribute).Text == name {
				pos = power.source(attribute).Pos
			}
		}
		if !l.report.Extend(pos, device.Node) {
			l.report.AddFor(pos, device.Node, l.unknownProblem(pos, []string{name}))
		}
	}
	return ids
}
