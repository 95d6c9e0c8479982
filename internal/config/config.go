package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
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
	// WithoutSecrets loads a site for a command that touches no device. Sensitive
	// variables need no value, and a file() or env() that only secrets depend on
	// may be unreadable. The site is the same but for its secrets: it has none,
	// except for the password of its Etcd, if that can be read.
	WithoutSecrets bool
	// WithoutSimulation passes over the simulation block, whose errors then hold up nothing else.
	WithoutSimulation bool
}

// Load reads the Files of in.Dir, except any that is also among in.VarFiles.
// It touches no device. Its error is a Diagnostics, which includes any warnings.
func Load(in Input) (*Site, error) {
	source, err := in.source()
	if err != nil {
		return nil, Diagnostics{{Summary: "Cannot read the configuration", Detail: err.Error() + ". Check the directory's name and permissions."}}
	}
	return load(source)
}

// source lists the files. After an error it has none.
func (in Input) source() (decode.Input, error) {
	source := decode.Input{
		Dir: cmp.Or(in.Dir, "."), Vars: in.Vars, VarFiles: in.VarFiles, Environ: in.Environ, Kinds: in.Kinds,
		WithoutSecrets: in.WithoutSecrets, Simulation: !in.WithoutSimulation,
	}
	paths, err := Files(source.Dir)
	for _, path := range paths {
		source.Files = append(source.Files, filepath.Base(path))
	}
	return source, err
}

func load(in decode.Input) (*Site, error) {
	texts := map[string][]byte{}
	maps.Copy(texts, in.Texts)
	in.Texts = texts
	result := decode.Load(in)
	diagnostics := fromProblems(result.Problems)
	for _, d := range diagnostics {
		if !d.Warning {
			return nil, diagnostics
		}
	}
	site := &Site{
		Fleet: result.Fleet, Demands: result.Demands, Limits: result.Limits, Moves: result.Moves,
		Thermal: result.Thermal, Placement: result.Placement, VMs: result.VMs,
		Settings: Settings(result.Settings), Cluster: Cluster(result.Cluster), Etcd: (*Etcd)(result.Etcd),
		Warnings: diagnostics, WithoutSecrets: in.WithoutSecrets, Secrets: Secrets(result.Secrets),
		Management: result.Management, Simulation: result.Simulation, Steering: result.Steering,
		input: &in, trace: result.Trace,
	}
	for _, freeze := range result.Freezes {
		site.Freezes = append(site.Freezes, Freeze(freeze))
	}
	for _, notifier := range result.Notifiers {
		site.Notifiers = append(site.Notifiers, Notifier(notifier))
	}
	for _, queue := range result.Queues {
		site.Queues = append(site.Queues, Queue(queue))
	}
	for _, d := range result.Discoveries {
		site.Discoveries = append(site.Discoveries, Discovery{d.Name, d.Device, d.MatchTags, d.Adopt, d.Template})
	}
	return site, nil
}

// Files returns the paths, starting with dir, of its *.hcl files in the order
// of their names. It leaves out directories, hidden files and editors' lock files.
func Files(dir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Clean(dir))
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, ".hcl") || strings.ContainsAny(name[:1], ".#~") {
			continue
		}
		// A broken link stays in: skipping it would silently drop its needs and demands.
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// Format returns a file's content in the canonical layout, as UTF-8 with no
// byte-order mark. Only spacing changes. A file that Load could not parse is
// refused with a Diagnostics, which calls it name.
func Format(name string, source []byte) ([]byte, error) {
	place := diag.Pos{File: name}
	if len(source) > syntax.MaxFileBytes {
		return nil, fromProblems([]diag.Diagnostic{diag.Errorf(place, "Cannot read the file",
			"The file is larger than the limit of %d MiB. Split it.", syntax.MaxFileBytes>>20)})
	}
	text, err := textfile.Decode(source)
	if err != nil {
		return nil, fromProblems([]diag.Diagnostic{diag.Errorf(place, "Cannot read the file", "%v. Save the file as UTF-8.", err)})
	}
	formatted, problems := syntax.Format(syntax.File{Name: name, Text: text})
	if len(problems) > 0 {
		return nil, fromProblems(problems)
	}
	return formatted, nil
}
