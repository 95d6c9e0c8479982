package decode

import (
	"slices"
	"strings"
	"unicode"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/suggest"
)

// schema lists what a block may hold.
type schema struct {
	attributes, blocks []string
}

// contents is a body that has been held against its schema.
type contents struct {
	attributes []*syntax.Attribute
	blocks     []*syntax.Block
	// intended holds what the body's wrong names were probably meant to be, so
	// that those are not also reported as missing.
	intended []string
}

func (c contents) attribute(name string) *syntax.Attribute {
	for _, attribute := range c.attributes {
		if attribute.Name == name {
			return attribute
		}
	}
	return nil
}

func (c contents) meant(name string) bool { return slices.Contains(c.intended, name) }

// contents reports what the schema does not allow. owner starts a sentence,
// as "A node" does.
func (l *loader) contents(body syntax.Body, s schema, owner string) contents {
	c := contents{attributes: body.Attributes}
	for _, a := range body.Attributes {
		switch {
		case slices.Contains(s.attributes, a.Name):
		case slices.Contains(s.blocks, a.Name):
			l.report.Errorf(a.Pos, "Block expected", "%s is a block. Write it with no equals sign.", a.Name)
			c.intended = append(c.intended, a.Name)
		default:
			c.intended = append(c.intended, l.reportUnknown(a.Pos, owner, "attribute", a.Name, s.attributes))
		}
	}
	for _, b := range body.Blocks {
		switch {
		case slices.Contains(s.blocks, b.Type):
			c.blocks = append(c.blocks, b)
		case slices.Contains(s.attributes, b.Type):
			l.report.Errorf(b.Pos, "Attribute expected", "%s is an attribute. Write %s = followed by its value.", b.Type, b.Type)
			c.intended = append(c.intended, b.Type)
		default:
			// Going on as if it were spelt right keeps what it declares known.
			if closest := l.reportUnknown(b.Pos, owner, "block", b.Type, s.blocks); closest != "" {
				b.Type = closest
				c.blocks = append(c.blocks, b)
			}
		}
	}
	return c
}

// reportUnknown returns the name that it suggests, if any.
func (l *loader) reportUnknown(pos diag.Pos, owner, what, name string, known []string) string {
	closest, found := suggest.Closest(name, slices.Values(known))
	advice := "Remove it."
	if found {
		advice = `Did you mean "` + closest + `"?`
	} else if len(known) > 0 {
		advice = "Use one of: " + strings.Join(known, ", ") + "."
	}
	l.report.Errorf(pos, "Unknown "+what, "%s has no %s %.60q. %s", owner, what, name, advice)
	return closest
}

// required returns an attribute, and reports it if it is missing.
func (l *loader) required(block *syntax.Block, c contents, name string) *syntax.Attribute {
	attribute := c.attribute(name)
	if attribute == nil && !c.meant(name) {
		l.report.Errorf(block.Pos, "Missing "+name, "This %s block requires %s. Set it.", block.Type, name)
	}
	return attribute
}

// label returns a block's one label. what says what it stands for.
func (l *loader) label(block *syntax.Block, what string) (string, bool) {
	if len(block.Labels) != 1 {
		l.report.Errorf(block.Pos, "Wrong number of labels", `This block takes one label. Write %s "%s" { ... }.`, block.Type, what)
		return "", false
	}
	return block.Labels[0], true
}

// uniqueLabel returns a label that is fit to print and that no block in seen has.
func (l *loader) uniqueLabel(block *syntax.Block, what string, seen map[string]diag.Pos) (string, bool) {
	label, ok := l.label(block, what)
	if !ok || !l.validLabel(block, label) {
		return "", false
	}
	if earlier, taken := seen[label]; taken {
		l.report.Errorf(block.Pos, "Duplicate "+block.Type, "There is already a %s %q at %s. Rename or remove one.", block.Type, label, earlier)
		return label, false
	}
	seen[label] = block.Pos
	return label, true
}

// kindAndName reads the labels of a block that has a kind, and is named after it unless it has a name too.
func (l *loader) kindAndName(block *syntax.Block, kinds []string, seen map[string]diag.Pos) (kind, name string, ok bool) {
	if len(block.Labels) != 1 && len(block.Labels) != 2 {
		l.report.Errorf(block.Pos, "Wrong number of labels", `This block takes a kind, and may take a name. Write %s "KIND" { ... } or %[1]s "KIND" "NAME" { ... }.`, block.Type)
		return "", "", false
	}
	kind, name = block.Labels[0], block.Labels[len(block.Labels)-1]
	if !slices.Contains(kinds, kind) {
		l.reportUnknown(block.Pos, "The "+block.Type+" block", "kind", kind, kinds)
		return "", "", false
	}
	if earlier, taken := seen[name]; taken {
		l.report.Errorf(block.Pos, "Duplicate "+block.Type, `There is already a %s block named %q at %s. Give each a name of its own: %[1]s %[4]q "NAME" { ... }.`,
			block.Type, name, earlier, kind)
	} else if l.validLabel(block, name) {
		seen[name] = block.Pos
	}
	return kind, name, true
}

func (l *loader) validLabel(block *syntax.Block, label string) bool {
	if !printable(label) {
		l.report.Errorf(block.Pos, "Invalid label", "A label is 1 to %d bytes of printable characters. Change it.", fleet.MaxNameLength)
	}
	return printable(label)
}

func (l *loader) noLabel(block *syntax.Block) {
	if len(block.Labels) > 0 {
		l.report.Errorf(block.Pos, "Wrong number of labels", "A %s block has no label. Write %[1]s { ... }.", block.Type)
	}
}

// onlyBlock returns the first of some blocks with no label, of which there should be one.
func (l *loader) onlyBlock(blocks []*syntax.Block) *syntax.Block {
	block := blocks[0]
	for _, other := range blocks[1:] {
		l.report.Errorf(other.Pos, "Duplicate "+block.Type, "There is already a %s block at %s. Merge the two.", block.Type, block.Pos)
	}
	l.noLabel(block)
	return block
}

func printable(text string) bool {
	return strings.TrimSpace(text) != "" && len(text) <= fleet.MaxNameLength &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}
