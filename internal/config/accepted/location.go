package accepted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/ha/etcdconn"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Location is where a state is kept.
type Location struct {
	// Base is the configuration's directory, where relative paths start.
	Base string
	// Dir has the state. With Etcd it has only the local files.
	Dir  string
	Etcd *config.Etcd
}

// LocationOf is the location that a site's settings and state block give.
func LocationOf(site *config.Site, base string) Location {
	return Location{Base: base, Dir: site.Settings.StateDir, Etcd: site.Etcd}
}

func defaultLocation(base string) Location { return Location{Base: base, Dir: config.DefaultStateDir} }

func (l Location) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.Base, name)
}

// LocalDir returns Dir as an absolute path.
func (l Location) LocalDir() string {
	dir, _ := filepath.Abs(l.path(cmp.Or(l.Dir, "."))) // Without a working directory, opening the state fails.
	return dir
}

// Prefix distinguishes states that share a LocalDir. It is empty without etcd.
func (l Location) Prefix() string {
	if l.Etcd == nil {
		return ""
	}
	return l.Etcd.Prefix
}

func (l Location) String() string {
	if l.Etcd != nil {
		return "etcd under " + l.Etcd.Prefix
	}
	return l.LocalDir()
}

// Equal compares all but the passwords.
func (l Location) Equal(other Location) bool {
	return (l.LocalDir() == other.LocalDir() || textfile.Same(l.LocalDir(), other.LocalDir())) && l.Etcd.IsSamePlace(other.Etcd)
}

// Open opens the state, and creates it if it is missing. A timeout other than zero bounds each call of a local state,
// and twice that time bounds the opening.
func (l Location) Open(ctx context.Context, timeout time.Duration) (*state.Store, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*timeout)
		defer cancel()
	}
	switch {
	case l.Etcd != nil:
		return state.OpenEtcd(ctx, l.LocalDir(), l.etcd())
	case timeout > 0:
		return state.OpenWithPatience(ctx, l.LocalDir(), timeout)
	default:
		return state.Open(ctx, l.LocalDir())
	}
}

// Exists reports whether there is a state, without creating one.
func (l Location) Exists(ctx context.Context) (bool, error) {
	if l.Etcd != nil {
		return state.ExistsInEtcd(ctx, l.etcd())
	}
	return state.Exists(l.LocalDir())
}

func (l Location) etcd() etcdconn.Options {
	e := etcdconn.Options(*l.Etcd)
	e.CAFile, e.CertFile, e.KeyFile = l.path(e.CAFile), l.path(e.CertFile), l.path(e.KeyFile)
	return e
}

// RecordName is the file, beside the configuration, in which an apply records where the state is.
const RecordName = ".napctl-state.json"

// locationFile is the content of the file RecordName. Its JSON form is part of the stored format.
type locationFile struct {
	Dir  string       `json:"state_dir"`
	Etcd *config.Etcd `json:"etcd,omitempty"`
	// WrittenIn is the absolute path of the configuration's directory.
	WrittenIn string `json:"written_in"`
	// SecretVariables is for the wrappers, whose users may have no right to the state.
	SecretVariables []string `json:"secret_variables,omitempty"`
}

// recordedLocation returns the location that the last apply in a directory has recorded, without its password. It
// ignores a file that is damaged or was copied from another directory, so that the configuration decides.
func recordedLocation(base string) (l Location, secretVariables []string, found bool) {
	r, found := readLocationFile(base)
	if !found || r.isCopyIn(base) {
		return Location{}, nil, false
	}
	return r.location(base), r.SecretVariables, true
}

func readLocationFile(base string) (r locationFile, found bool) {
	text, err := os.ReadFile(filepath.Join(base, RecordName))
	return r, err == nil && json.Unmarshal(text, &r) == nil && r.Dir != ""
}

func (r locationFile) location(base string) Location {
	return Location{Base: base, Dir: r.Dir, Etcd: r.Etcd}
}

// isCopy reports whether a configuration's directory was copied from another, with its record.
func isCopy(base string) bool {
	r, found := readLocationFile(base)
	return found && r.isCopyIn(base)
}

// isCopyIn tells a copied directory from a renamed one: after a copy, the original still has its file RecordName.
func (r locationFile) isCopyIn(base string) bool {
	if r.WrittenIn == "" || textfile.Same(r.WrittenIn, base) {
		return false
	}
	_, hasOriginal := readLocationFile(r.WrittenIn)
	return hasOriginal
}

func (l Location) writeLocationFile(site *config.Site) error {
	r := locationFile{Dir: l.Dir, Etcd: l.Etcd, SecretVariables: site.Secrets.Variables}
	// A symbolic link may later point to another directory, so it is resolved.
	if full, err := filepath.Abs(l.Base); err == nil {
		r.WrittenIn, _ = filepath.EvalSymlinks(full)
	}
	text, _ := json.MarshalIndent(r, "", "  ") // It has only text and numbers.
	if err := writeBesideFiles(filepath.Join(l.Base, RecordName), append(text, '\n')); err != nil {
		return fmt.Errorf("cannot record beside the configuration where the state is: %w", err)
	}
	return nil
}

// writeBesideFiles writes a file that every user may read, unless it has the text already.
func writeBesideFiles(path string, text []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return renameio.WriteFile(path, text, 0o644, renameio.IgnoreUmask(), renameio.WithTempDir(filepath.Dir(path)))
}
