// Package decode has what every type of block needs in order to be decoded: it reads the files, sets the variables
// and locals, checks a block against its [Schema], and turns attributes into Go values of some [Type].
//
// Decoding continues after an error, so that one run finds every error. An error that merely follows from an earlier
// one is not reported.
package decode

import (
	"maps"
	"slices"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/devicelist"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/eval"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Input says what to load.
type Input struct {
	// Dir holds the configuration. Empty means the working directory.
	Dir string
	// Vars holds "name=value" items, as --var gives them. They override VarFiles.
	Vars []string
	// VarFiles are in HCL, or in JSON if named *.json. They are relative to Dir
	// unless absolute. Later ones override earlier ones, and all override Environ.
	VarFiles []string
	// Environ is in the form of os.Environ. It serves NAPCTL_VAR_name and env().
	Environ []string
	// Kinds are the labels that power and provider blocks may have.
	Kinds []fleet.ProviderKind
	// WithoutSecrets loads a site for a command that touches no device. Sensitive variables need no value, and a file()
	// or env() that only secrets depend on may be unreadable. The site then has no secrets, except for the password of
	// its Etcd, if that can be read.
	WithoutSecrets bool
	// WithoutSimulation skips the simulation block, so that its errors do not stop other commands.
	WithoutSimulation bool
}

// Source is everything that one load of a configuration starts from.
type Source struct {
	Input
	// Files names the *.hcl files in Dir.
	Files []string
	// Texts caches the files that have been read, so that a later load sees the same text. A Decoder adds to it.
	Texts map[string][]byte
	// Listings has what each discover block has found. It is nil until the providers have been asked.
	Listings map[string]devicelist.Listing
	// Accepted, if set, is loaded in place of the files and the variables, which then supply only its secrets.
	Accepted *inputs.Set
}

// Decoder evaluates the attributes of one configuration, and collects the diagnostics.
type Decoder struct {
	Source      Source
	Report      diag.Report
	Environment *funcs.Environment
	Scope       *eval.Scope
	Secrets     SecretTracker

	// constants caches the outcome of each attribute that does not use each.
	constants map[constantKey]any
	// compiled has the last expression that was compiled for each text of a for_each or of a need.
	compiled map[string]*eval.Expr
	// reader is set when an accepted configuration is loaded with its secrets, which are not stored in it.
	reader *secretReader
}

// newDecoder with rereadsSecrets takes the secret inputs of an accepted configuration from the files and the environment.
func newDecoder(in Source, rereadsSecrets bool) *Decoder {
	env := funcs.NewEnvironment(in.Dir, in.Environ)
	env.Texts, env.Accepted, env.RereadsSecrets = in.Texts, in.Accepted, rereadsSecrets
	d := &Decoder{Source: in, Environment: env, constants: map[constantKey]any{}, compiled: map[string]*eval.Expr{}}
	d.Secrets = SecretTracker{decoder: d, lost: map[string]bool{}, trace: inputs.Trace{
		Set:      inputs.Set{Sources: map[string]string{}, Variables: map[string]inputs.Input{}},
		SecretAt: map[diag.Pos]bool{}, Values: map[string]bool{},
	}}
	d.Scope = eval.NewScope(&d.Report, d.Environment)
	d.Scope.WithoutSecrets = in.WithoutSecrets || in.Accepted != nil
	return d
}

// Open reads the files, sets the variables and declares the locals. It returns the top-level blocks, which must have
// one of blockTypes. Call Resolve before evaluating them.
func Open(in Source, blockTypes []string) (*Decoder, []*syntax.Block) {
	d := newDecoder(in, false)
	blocks := d.readBlocks(blockTypes)
	d.setVariables(syntax.BlocksOf(blocks, "variable"))
	for _, block := range syntax.BlocksOf(blocks, "locals") {
		d.declareLocals(block)
	}
	return d, blocks
}

// Resolve computes the tags and the locals, as eval.Scope.Resolve does. It takes the blocks that Open returned.
func (d *Decoder) Resolve(blocks []*syntax.Block, collectTags func() (map[string][]string, bool)) {
	d.Scope.Resolve(collectTags)
	if d.Source.Accepted != nil && !d.Source.WithoutSecrets {
		d.reader = newSecretReader(d, blocks)
	}
}

// Compiled returns the expression of a for_each, or of an attribute whose type is Expensive. It may be nil.
func (d *Decoder) Compiled(attribute *syntax.Attribute) *eval.Expr {
	return d.compiled[attribute.Source]
}

func (d *Decoder) readBlocks(blockTypes []string) []*syntax.Block {
	body, diagnostics := syntax.Parse(d.readSources()...)
	if len(diagnostics) > 0 {
		d.Report.Add(diagnostics...)
		d.Scope.Incomplete = true
	}
	if len(body.Blocks)+len(body.Attributes) == 0 && !d.Scope.Incomplete {
		d.Report.Errorf(diag.Pos{}, "No configuration",
			"The directory %q has no *.hcl file with a block in it. Write one, as `napctl init` does, or name another directory with -C.", d.Source.Dir)
		d.Scope.Incomplete = true
	}
	for i, attribute := range body.Attributes {
		if i == 0 || body.Attributes[i-1].Pos.File != attribute.Pos.File {
			d.Report.Errorf(attribute.Pos, "Attribute outside a block",
				"Only blocks stand at the top of a configuration file. If this file sets variables, pass it with --var-file, and give it a name that does not end in .hcl.")
		}
	}
	body.Attributes = nil
	return d.Check(&syntax.Block{Body: body}, Schema{Blocks: blockTypes}, "A configuration").Blocks
}

func (d *Decoder) readSources() (files []syntax.File) {
	in := d.Source
	if in.Accepted != nil {
		for _, name := range slices.Sorted(maps.Keys(in.Accepted.Sources)) {
			files = append(files, syntax.File{Name: name, Text: []byte(in.Accepted.Sources[name])})
			d.Environment.BytesRead += len(in.Accepted.Sources[name])
		}
		return files
	}
	for _, name := range in.Files {
		if slices.ContainsFunc(in.VarFiles, func(path string) bool { return textfile.Same(d.Environment.Path(path), d.Environment.Path(name)) }) {
			continue
		}
		file, ok := d.readFile(name)
		if ok {
			files, d.Secrets.trace.Sources[name] = append(files, file), string(file.Text)
		} else {
			d.Scope.Incomplete = true
		}
	}
	return files
}

func (d *Decoder) readFile(name string) (syntax.File, bool) {
	text, err := d.Environment.Read(name)
	if err != nil {
		d.Report.Errorf(diag.Pos{File: name}, "Cannot read the file", "Reading it failed: %v. Check its name, size and permissions.", err)
	}
	return syntax.File{Name: name, Text: text}, err == nil
}

func (d *Decoder) declareLocals(block *syntax.Block) {
	d.NoLabel(block)
	for _, nested := range block.Blocks {
		d.Report.Errorf(nested.Pos, "Unknown block", "A locals block holds only attributes. For a map, write %s = { ... }.", nested.Type)
		d.Scope.Incomplete = true
	}
	for _, attribute := range block.Attributes {
		d.Scope.DeclareLocal(attribute)
	}
}
