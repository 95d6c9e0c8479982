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

// Schema lists the attributes and the nested blocks that a block may have.
type Schema struct {
	Attributes, Blocks []string
}

// Body is a block that has been checked against its schema.
type Body struct {
	*syntax.Block
	// Blocks has the nested blocks that the schema allows.
	Blocks []*syntax.Block
	Report *diag.Report

	decoder *Decoder
	schema  Schema
	// intended has an item for each wrong name in the block: the name that was probably meant, or "".
	intended []string
}

// Check reports the names in a block that the schema does not allow. owner starts a sentence, as "A node" does.
func (d *Decoder) Check(block *syntax.Block, s Schema, owner string) Body {
	body := Body{Block: block, Report: &d.Report, decoder: d, schema: s}
	for _, a := range block.Attributes {
		switch {
		case slices.Contains(s.Attributes, a.Name):
		case slices.Contains(s.Blocks, a.Name):
			d.Report.Errorf(a.Pos, "Block expected", "%s is a block. Write it with no equals sign.", a.Name)
			body.intended = append(body.intended, a.Name)
		case diag.TerraformAttributes[a.Name] != "":
			d.Report.Errorf(a.Pos, "Unknown attribute", "%s has no attribute %q. %s %s", owner, a.Name, diag.TerraformAttributes[a.Name], diag.TerraformGuide)
			body.intended = append(body.intended, "")
		default:
			body.intended = append(body.intended, d.ReportUnknown(a.Pos, owner, "attribute", a.Name, s.Attributes))
		}
	}
	for _, b := range block.Blocks {
		switch {
		case slices.Contains(s.Blocks, b.Type):
			body.Blocks = append(body.Blocks, b)
		case slices.Contains(s.Attributes, b.Type):
			d.Report.Errorf(b.Pos, "Attribute expected", "%s is an attribute. Write %s = followed by its value.", b.Type, b.Type)
			body.intended = append(body.intended, b.Type)
		case diag.TerraformBlocks[b.Type] != "":
			d.Report.Errorf(b.Pos, "Unknown block", "%s has no block %q. %s %s", owner, b.Type, diag.TerraformBlocks[b.Type], diag.TerraformGuide)
		default:
			// Decoding a misspelt block under the suggested type avoids errors about the names that it declares.
			closest := d.ReportUnknown(b.Pos, owner, "block", b.Type, s.Blocks)
			if closest != "" {
				b.Type = closest
				body.Blocks = append(body.Blocks, b)
			}
		}
	}
	return body
}

// Attribute returns nil for an attribute that is absent, or that the schema does not allow.
func (b Body) Attribute(name string) *syntax.Attribute {
	if attribute := b.Block.Attribute(name); attribute != nil && slices.Contains(b.schema.Attributes, name) {
		return attribute
	}
	return nil
}

// Require is Attribute, but reports an error if the attribute is absent.
func (b Body) Require(name string) *syntax.Attribute {
	attribute := b.Attribute(name)
	if attribute == nil && !b.Misspells(name) {
		b.Report.Errorf(b.Pos, "Missing "+name, "This %s block requires %s. Set it.", b.Type, name)
	}
	return attribute
}

// PosOf returns the position of an attribute, or of the block if the attribute is absent.
func (b Body) PosOf(name string) diag.Pos {
	if attribute := b.Attribute(name); attribute != nil {
		return attribute.Pos
	}
	return b.Pos
}

// Misspells reports whether a wrong name in the block was probably meant as name, which is then not missing too.
func (b Body) Misspells(name string) bool { return slices.Contains(b.intended, name) }

// HasUnknownNames reports whether Check has refused an attribute of the block.
func (b Body) HasUnknownNames() bool { return len(b.intended) > 0 }

// ReportUnknown reports a name that is not among the known ones. It returns the name that it suggests, or "".
func (d *Decoder) ReportUnknown(pos diag.Pos, owner, what, name string, known []string) string {
	closest, found := suggest.Closest(name, slices.Values(known))
	advice := "Remove it."
	if found {
		advice = `Did you mean "` + closest + `"?`
	} else if len(known) > 0 {
		advice = "Use one of: " + strings.Join(known, ", ") + "."
	}
	d.Report.Errorf(pos, "Unknown "+what, "%s has no %s %.60q. %s", owner, what, name, advice)
	return closest
}

// Label returns a block's only label. what is the placeholder in the error message, such as "NAME".
func (d *Decoder) Label(block *syntax.Block, what string) (string, bool) {
	if len(block.Labels) != 1 {
		d.Report.Errorf(block.Pos, "Wrong number of labels", `This block takes one label. Write %s "%s" { ... }.`, block.Type, what)
		return "", false
	}
	return block.Labels[0], true
}

// UniqueLabel is Label for a name that must be printable and not yet in seen. It adds the name to seen.
func (d *Decoder) UniqueLabel(block *syntax.Block, what string, seen map[string]diag.Pos) (string, bool) {
	label, ok := d.Label(block, what)
	if !ok {
		return "", false
	}
	if !IsPrintable(label) {
		d.refuseLabel(block)
		return "", false
	}
	if earlier, taken := seen[label]; taken {
		d.Report.Errorf(block.Pos, "Duplicate "+block.Type, "There is already a %s %q at %s. Rename or remove one.", block.Type, label, earlier)
		return label, false
	}
	seen[label] = block.Pos
	return label, true
}

// KindAndName reads the labels of a block such as queue "slurm" "main". Without a second label, the kind is the name.
func (d *Decoder) KindAndName(block *syntax.Block, kinds []string, seen map[string]diag.Pos) (kind, name string, ok bool) {
	if len(block.Labels) != 1 && len(block.Labels) != 2 {
		d.Report.Errorf(block.Pos, "Wrong number of labels", `This block takes a kind, and may take a name. Write %s "KIND" { ... } or %[1]s "KIND" "NAME" { ... }.`, block.Type)
		return "", "", false
	}
	kind, name = block.Labels[0], block.Labels[len(block.Labels)-1]
	if !slices.Contains(kinds, kind) {
		d.ReportUnknown(block.Pos, "The "+block.Type+" block", "kind", kind, kinds)
		return "", "", false
	}
	if earlier, taken := seen[name]; taken {
		d.Report.Errorf(block.Pos, "Duplicate "+block.Type, `There is already a %s block named %q at %s. Give each a name of its own: %[1]s %[4]q "NAME" { ... }.`,
			block.Type, name, earlier, kind)
	} else if IsPrintable(name) {
		seen[name] = block.Pos
	} else {
		d.refuseLabel(block)
	}
	return kind, name, true
}

func (d *Decoder) refuseLabel(block *syntax.Block) {
	d.Report.Errorf(block.Pos, "Invalid label", "A label is 1 to %d bytes of printable characters. Change it.", fleet.MaxNameLength)
}

// NoLabel reports an error if a block has a label.
func (d *Decoder) NoLabel(block *syntax.Block) {
	if len(block.Labels) > 0 {
		d.Report.Errorf(block.Pos, "Wrong number of labels", "A %s block has no label. Write %[1]s { ... }.", block.Type)
	}
}

// OnlyBlock returns the first of some blocks that take no label, and reports the others as duplicates. If there are none,
// it returns an empty block, which gives the defaults.
func (d *Decoder) OnlyBlock(blocks []*syntax.Block) *syntax.Block {
	if len(blocks) == 0 {
		return &syntax.Block{}
	}
	block := blocks[0]
	for _, other := range blocks[1:] {
		d.Report.Errorf(other.Pos, "Duplicate "+block.Type, "There is already a %s block at %s. Merge the two.", block.Type, block.Pos)
	}
	d.NoLabel(block)
	return block
}

// IsPrintable reports whether text can serve as a name: one short line of printable characters, not all spaces.
func IsPrintable(text string) bool {
	return strings.TrimSpace(text) != "" && len(text) <= fleet.MaxNameLength &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}
