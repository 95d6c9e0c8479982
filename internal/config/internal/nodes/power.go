package nodes

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// settingType wraps a type so that it gives a fleet.Setting, in which set stores the value.
func settingType[T any](t *decode.Type[T], set func(*fleet.Setting, T)) *decode.Type[*fleet.Setting] {
	wrapped := decode.NewType(func(v cty.Value, at *decode.Evaluation) *fleet.Setting {
		setting := &fleet.Setting{}
		set(setting, t.Decode(v, at))
		return setting
	})
	if t.Lost != nil {
		wrapped.Lost = lostSetting
	}
	return wrapped
}

func lostSetting(lost fleet.Secret) *fleet.Setting { return &fleet.Setting{Secret: lost} }

var settingTypes = map[fleet.AttributeType]*decode.Type[*fleet.Setting]{
	fleet.TypeText:      settingType(decode.Text, func(s *fleet.Setting, v string) { s.Text = v }),
	fleet.TypeInt:       settingType(decode.Int, func(s *fleet.Setting, v int) { s.Int = v }),
	fleet.TypeBool:      settingType(decode.Bool, func(s *fleet.Setting, v bool) { s.Bool = v }),
	fleet.TypeDuration:  settingType(decode.Duration, func(s *fleet.Setting, v time.Duration) { s.Duration = v }),
	fleet.TypeTextList:  settingType(decode.TextList, func(s *fleet.Setting, v []string) { s.TextList = v }),
	fleet.TypeIntList:   settingType(decode.IntList, func(s *fleet.Setting, v []int) { s.IntList = v }),
	fleet.TypeSecret:    settingType(decode.Secret, func(s *fleet.Setting, v fleet.Secret) { s.Secret = v }),
	fleet.TypeSecretMap: settingType(decode.SecretMap, func(s *fleet.Setting, v map[string]fleet.Secret) { s.SecretMap = v }),
}

// standIn replaces a secret setting that is not available while its provider describes the device.
var standIn = &fleet.Setting{Secret: fleet.NewSecret(fleet.StandInSecret)}

// deviceDecoder decodes provider, power and hypervisor blocks into devices.
type deviceDecoder struct {
	*decode.Decoder
	inventory *Inventory
	needs     *needBuilder
	providers map[string]*provider
	// identities has the first node that was seen on each device.
	identities map[string]fleet.NodeID
}

// provider is a kind of device, and the defaults from its provider block.
type provider struct {
	fleet.ProviderKind
	schema   decode.Schema
	defaults settingFields
	// faulty says that the defaults may not be what the user meant.
	faulty bool
	// bare is the description that all power blocks with no attributes share.
	bare *description
}

// settingFields has a field, which may be nil, for each attribute of a kind.
type settingFields []*decode.Field[*fleet.Setting]

func (s settingFields) vary() bool {
	return slices.ContainsFunc(s, (*decode.Field[*fleet.Setting]).Varies)
}

type powerBlock struct {
	*provider
	block *syntax.Block
	own   settingFields
	use   *decode.Field[[]string]
	feed  *decode.Field[string]
	// discovered says that each node's name is its device's ID.
	discovered bool
	// misspelt says that one of its attributes is unknown.
	misspelt bool
	// described caches the description, if it is the same for every node.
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
		p.schema.Attributes = append(p.schema.Attributes, attribute.Name)
	}
	return p
}

func (d *deviceDecoder) declareProviders(blocks []*syntax.Block) {
	d.providers = map[string]*provider{}
	for _, kind := range d.Source.Kinds {
		p := newProvider(kind)
		p.faulty, d.providers[kind.Name] = d.Scope.Incomplete, p
	}
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		label, unique := d.UniqueLabel(block, "KIND", seen)
		if label == "" {
			for _, p := range d.providers {
				p.faulty = true
			}
			continue
		}
		p, exact := d.findProvider(block, label)
		if p != nil && exact && unique {
			body := d.Check(block, p.schema, "The "+p.Name+" provider")
			p.defaults, p.faulty = p.settingsIn(body), p.faulty || body.HasUnknownNames()
		} else if p != nil {
			p.faulty = true
		}
	}
}

// findProvider returns the provider of a kind. For an unknown kind it reports an error, and returns the closest, if any.
func (d *deviceDecoder) findProvider(block *syntax.Block, kind string) (p *provider, exact bool) {
	if p := d.providers[kind]; p != nil {
		return p, true
	}
	return d.providers[d.ReportUnknown(block.Pos, "napctl", "provider", kind, slices.Sorted(maps.Keys(d.providers)))], false
}

// settingsIn prepares the provider's attributes in one block.
func (p *provider) settingsIn(body decode.Body) settingFields {
	fields := make(settingFields, len(p.Attributes))
	for i, attribute := range p.Attributes {
		fields[i] = settingTypes[attribute.Type].Field(body, attribute.Name)
	}
	return fields
}

// declarePower returns nil for a block of no known kind.
func (d *deviceDecoder) declarePower(block *syntax.Block) *powerBlock {
	kind, ok := d.Label(block, "KIND")
	if !ok {
		return nil
	}
	p, exact := d.findProvider(block, kind)
	if !exact {
		return nil
	}
	body := d.Check(block, decode.Schema{Attributes: append(slices.Clone(p.schema.Attributes), "use", "feed")}, "The "+p.Name+" provider")
	power := &powerBlock{provider: p, block: block, own: p.settingsIn(body), misspelt: body.HasUnknownNames()}
	power.use, power.feed = useType.Field(body, "use"), decode.Label.Field(body, "feed")
	if len(block.Attributes) == 0 {
		power.described = p.bare
	}
	return power
}

func (d *deviceDecoder) decodeDevice(power *powerBlock, each *eval.Each) (fleet.Device, bool) {
	if power == nil {
		return fleet.Device{}, false
	}
	desc := power.described
	if desc == nil {
		varies := power.discovered || power.own.vary() || power.defaults.vary()
		desc = d.describe(power, each, varies)
		if !varies {
			power.described = desc
			if desc.ok && len(power.block.Attributes) == 0 {
				power.bare = desc
			}
		}
	}
	return fleet.Device{Node: each.Name, Kind: power.Name, Settings: desc.settings, DeviceInfo: desc.info}, desc.ok
}

func (d *deviceDecoder) describe(power *powerBlock, each *eval.Each, varies bool) *description {
	report := func(p diag.Diagnostic) {
		if varies && !power.discovered {
			d.Report.AddFor(p.Pos, each.Name, p)
		} else {
			d.Report.Add(p)
		}
	}
	desc := &description{settings: fleet.Settings{}}
	trusted := !power.misspelt && !power.faulty
	complete, lost := trusted, fleet.Settings{}
	for i, attribute := range power.Attributes {
		value, status := power.own[i].Get(each)
		if status == decode.Unset {
			value, status = power.defaults[i].Get(each)
		}
		switch {
		case power.discovered && attribute.Name == power.DiscoveredBy:
			desc.settings[attribute.Name] = &fleet.Setting{Text: each.Name}
		case status == decode.Set && value != nil && value.Secret.Err() != nil:
			desc.settings[attribute.Name], lost[attribute.Name] = standIn, value
		case status == decode.Set:
			desc.settings[attribute.Name] = cmp.Or(value, standIn)
		case status == decode.Invalid:
			complete = false
		case attribute.Required:
			complete = false
			if trusted && power.block.Type == "hypervisor" {
				d.Report.Errorf(power.block.Pos, "Missing "+attribute.Name, "This hypervisor block requires %s. Set it.", attribute.Name)
			} else if trusted {
				d.Report.Errorf(power.block.Pos, "Missing "+attribute.Name,
					"This power block requires %s. Set it here, or in a provider %q block.", attribute.Name, power.Name)
			}
		}
	}
	if !complete {
		return desc
	}
	var err error
	desc.info, err = power.Describe(desc.settings)
	if err != nil && d.Secrets.AreReread() {
		err = d.describeWithoutSecrets(power, desc, lost, err)
	}
	desc.ok = err == nil
	maps.Copy(desc.settings, lost)
	if d.Source.WithoutSecrets {
		maps.DeleteFunc(desc.settings, func(_ string, s *fleet.Setting) bool { return s == standIn })
	}
	for _, err := range unjoin(err) {
		fault, isSetting := errors.AsType[*fleet.SettingError](err)
		if !isSetting {
			report(diag.Errorf(power.block.Pos, "Invalid "+power.block.Type+" block", "%v.", err))
		} else if attribute := power.source(fault.Attribute); attribute != nil {
			report(diag.Errorf(attribute.Pos, "Invalid "+fault.Attribute, "%v.", fault))
		} else {
			d.Report.Errorf(power.block.Pos, "Missing "+fault.Attribute, "%v.", fault)
		}
	}
	return desc
}

// describeWithoutSecrets treats a device's secrets as lost when the provider refuses them, as for a truncated key. The
// other settings cannot be the cause, since an apply has accepted them.
func (d *deviceDecoder) describeWithoutSecrets(power *powerBlock, desc *description, lost fleet.Settings, cause error) (err error) {
	for _, attribute := range power.Attributes {
		if settingTypes[attribute.Type].Lost != nil && desc.settings.Has(attribute.Name) {
			desc.settings[attribute.Name], lost[attribute.Name] = standIn, lostSetting(d.Secrets.Lose(cause.Error()))
		}
	}
	desc.info, err = power.Describe(desc.settings)
	return err
}

// source returns the attribute that gives a setting, or nil.
func (p *powerBlock) source(name string) *syntax.Attribute {
	i := slices.Index(p.schema.Attributes, name)
	switch {
	case i >= 0 && p.own[i] != nil:
		return p.own[i].Attribute
	case i >= 0 && p.defaults[i] != nil:
		return p.defaults[i].Attribute
	}
	return nil
}

// checkDeviceIsUnique refuses a second node on one device: stopping either would stop both.
func (d *deviceDecoder) checkDeviceIsUnique(power *powerBlock, device fleet.Device, id fleet.NodeID) {
	if device.Identity == "" {
		return
	}
	first := d.firstNodeOn(device.Identity, id)
	if first != id {
		d.Report.NodeErrorf(power.block.Pos, device.Node, "Two nodes on one device",
			"Its device, %s, also belongs to %s (%s), so switching one would switch the other. Give each node its own.",
			device.Identity, d.inventory.Nodes[first].Name, d.inventory.owners[first].Pos)
		return
	}
	first = d.firstNodeOn(device.StatusSource, id)
	if first != id {
		d.Report.NodeErrorf(power.block.Pos, device.Node, "Two nodes with one status",
			"Its state is read from %s, as that of %s (%s) is, so one of them could read as off while it is on. Give each node its own.",
			device.StatusSource, d.inventory.Nodes[first].Name, d.inventory.owners[first].Pos)
	}
}

// firstNodeOn returns the first node that was seen with an identity, and records id if there was none.
// The empty identity belongs to no node.
func (d *deviceDecoder) firstNodeOn(identity string, id fleet.NodeID) fleet.NodeID {
	if first, taken := d.identities[identity]; taken {
		return first
	}
	if identity != "" {
		d.identities[identity] = id
	}
	return id
}

// deviceNeeds returns the other nodes that a device is switched through.
func (d *deviceDecoder) deviceNeeds(power *powerBlock, device fleet.Device) []fleet.NodeID {
	var ids []fleet.NodeID
	for _, name := range device.Needs {
		id, found := d.inventory.IDs[name]
		if found && name != device.Node && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		if found || d.inventory.MayBeHidden(name) {
			continue
		}
		pos := power.block.Pos
		for _, attribute := range power.schema.Attributes {
			if device.Settings.Has(attribute) && device.Settings.Get(attribute).Text == name {
				pos = power.source(attribute).Pos
			}
		}
		d.Report.AddLazily(pos, device.Node, func() diag.Diagnostic { return d.inventory.UnknownNodes(pos, []string{name}) })
	}
	return ids
}
