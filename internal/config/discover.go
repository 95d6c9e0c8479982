package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/nodes"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Discovery is a discover block.
type Discovery struct {
	// Name is unique in a Site, and is a tag of each node that is found.
	Name string
	// Device is an example of those to be found: it has their settings, but for the ID.
	Device    fleet.Device
	MatchTags map[string]string
	// Adopt lets napctl stop the nodes, whoever started them.
	Adopt bool

	// template is the text of the block's node attributes, which goes into the Digest.
	template string
}

var discoverBlock = blockType{
	names:  []string{"discover"},
	decode: decodeDiscoveries,
	digest: func(d *digester, s *Site) {
		for _, discovery := range s.Discoveries {
			r := record{}.always("power", string(deviceRecord(discovery.Device))).flag("adopt", discovery.Adopt).text("template", discovery.template)
			for _, key := range slices.Sorted(maps.Keys(discovery.MatchTags)) {
				r = r.always("match "+key, discovery.MatchTags[key])
			}
			d.addNamed("discover", discovery.Name, r)
		}
	},
}

// decodeDiscoveries reads the attributes that are not about a node. Package nodes has read the others.
func decodeDiscoveries(l *loader, _ []*syntax.Block) {
	for _, block := range l.nodes.DiscoverBlocks {
		attribute := block.Body.Require("match_tags")
		tags, status := matchTagsType.Get(block.Body, "match_tags")
		if attribute != nil && status == decode.Unset {
			l.Report.Errorf(attribute.Pos, "Invalid match_tags", "match_tags must not be null, which would match every instance. Give it a value.")
		}
		l.site.Discoveries = append(l.site.Discoveries, Discovery{
			Name: block.Name, Device: block.Example, MatchTags: tags, Adopt: decode.Bool.Value(block.Body, "adopt"), template: sourceOf(block.Body.Block),
		})
	}
}

var matchTagsType = decode.NewType(func(v cty.Value, at *decode.Evaluation) map[string]string {
	tags := map[string]string{}
	if v, isMap := decode.As(v, cty.Map(cty.String)); isMap {
		for key, value := range v.Elements() {
			if text, _ := decode.AsText(value); key.AsString() != "" && !value.IsNull() {
				tags[key.AsString()] = text
			}
		}
		if len(tags) > 0 && len(tags) == v.LengthInt() {
			return tags
		}
	}
	at.Must(`have one or more tags with their values, such as { Environment = "dev" }`)
	return nil
})

// sourceOf returns the text of the expressions that describe a node, without spaces and without secret attributes.
func sourceOf(block *syntax.Block) string {
	var parts []string
	for _, a := range block.Attributes {
		if block.Type == "discover" && nodes.IsAttribute(a.Name) || block.Type != "discover" && !slices.Contains([]string{"env", "stdin", "url"}, a.Name) {
			parts = append(parts, a.Name+"="+strings.Join(strings.Fields(a.Source), ""))
		}
	}
	hooks := map[string]int{}
	for _, nested := range block.Blocks {
		kind := nested.Type
		// Hooks run in the order in which they are written.
		if kind == "before_stop" || kind == "after_start" {
			hooks[nested.Type]++
			kind += strconv.Itoa(hooks[nested.Type])
		}
		parts = append(parts, kind+" "+strings.Join(nested.Labels, " ")+"{"+sourceOf(nested)+"}")
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

// WithDiscovered loads the site again from the same inputs, and adds a node for each device in listings, whose keys are
// the names of discover blocks. A device that a node block declares is left out. The Digest stays the same, since
// instances that come and go are not a change of the configuration.
func (s *Site) WithDiscovered(listings map[string]devicelist.Listing) (*Site, error) {
	if len(s.Discoveries) == 0 {
		return s, nil
	}
	declared := cmp.Or(s.declared, s)
	taken := map[string]bool{}
	for i := range declared.Fleet.Nodes {
		node := &declared.Fleet.Nodes[i]
		taken[node.Name] = true
		for _, device := range node.Devices {
			for _, kind := range s.input.Kinds {
				if kind.Name == device.Kind && kind.DiscoveredBy != "" {
					taken[device.Settings.Get(kind.DiscoveredBy).Text] = true
				}
			}
		}
	}
	in := *s.input
	in.Listings = map[string]devicelist.Listing{}
	for _, discovery := range s.Discoveries {
		listing := listings[discovery.Name]
		listing.Found = slices.DeleteFunc(slices.Clone(listing.Found), func(device fleet.FoundDevice) bool { return taken[device.ID] })
		slices.SortFunc(listing.Found, func(a, b fleet.FoundDevice) int { return fleet.CompareNames(a.ID, b.ID) })
		listing.Found = slices.CompactFunc(listing.Found, func(a, b fleet.FoundDevice) bool { return a.ID == b.ID })
		in.Listings[discovery.Name] = listing
	}
	site, err := load(in)
	if err != nil {
		return nil, err
	}
	site.declared, site.Listings = declared, listings
	return site, nil
}

// DiscoveredDevice returns the device that a discover block would give an ID, even if the block has not found that ID.
func (s *Site) DiscoveredDevice(discovery, id string) (device fleet.Device, found bool) {
	i := slices.IndexFunc(s.Discoveries, func(d Discovery) bool { return d.Name == discovery })
	if i < 0 {
		return device, false
	}
	device = s.Discoveries[i].Device
	device.Node, device.Settings = id, maps.Clone(device.Settings)
	for _, kind := range s.input.Kinds {
		if kind.Name == device.Kind {
			device.Settings[kind.DiscoveredBy] = &fleet.Setting{Text: id}
		}
	}
	return device, true
}
