package config

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Callers must name these types, and cannot import the internal packages that declare and use them.
type (
	// Input says what to load.
	Input = decode.Input
	// Diagnostic is one error or warning.
	Diagnostic = diag.Diagnostic
)

// Diagnostics is sorted by file, line and column.
type Diagnostics []Diagnostic

// Error returns one line for each diagnostic.
func (ds Diagnostics) Error() string {
	return strings.Join(collect.Map(ds, Diagnostic.String), "\n")
}

// Load reads the Files of in.Dir, except any that is also among in.VarFiles.
// It touches no device. Its error is a Diagnostics, which includes any warnings.
func Load(in Input) (*Site, error) {
	source, err := newSource(in)
	if err != nil {
		return nil, Diagnostics{{Summary: "Cannot read the configuration", Detail: err.Error() + ". Check the directory's name and permissions."}}
	}
	return load(source)
}

// newSource lists the files of the directory. After an error the source has no files.
func newSource(in Input) (decode.Source, error) {
	source := decode.Source{Input: in}
	source.Dir = cmp.Or(in.Dir, ".")
	paths, err := Files(source.Dir)
	for _, path := range paths {
		source.Files = append(source.Files, filepath.Base(path))
	}
	return source, err
}

func load(source decode.Source) (*Site, error) {
	// The copy keeps this load from adding to the cache of another site.
	texts := map[string][]byte{}
	maps.Copy(texts, source.Texts)
	source.Texts = texts

	l := decodeBlocks(source)
	site := l.site
	l.nodes.WarnOfUnratedNodes(l.pools)
	site.Fleet, site.Declared = l.nodes.BuildFleet(), l.nodes.Declared
	diagnostics := Diagnostics(l.Report.Diagnostics())
	if diag.FirstError(diagnostics) != nil {
		return nil, diagnostics
	}
	site.Warnings, site.WithoutSecrets, site.Secrets, site.input = diagnostics, source.WithoutSecrets, l.Secrets.List(), &source
	if source.Accepted == nil {
		site.trace = l.Secrets.Trace()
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
		return nil, Diagnostics{diag.Errorf(place, "Cannot read the file",
			"The file is larger than the limit of %d MiB. Split it.", syntax.MaxFileBytes>>20)}
	}
	text, err := textfile.Decode(source)
	if err != nil {
		return nil, Diagnostics{diag.Errorf(place, "Cannot read the file", "%v. Save the file as UTF-8.", err)}
	}
	formatted, diagnostics := syntax.Format(syntax.File{Name: name, Text: text})
	if len(diagnostics) > 0 {
		return nil, Diagnostics(diagnostics)
	}
	return formatted, nil
}
