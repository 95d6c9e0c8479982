package accepted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/state"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Location is where a state is kept.
type Location struct {
	// Base is the configuration's directory, where relative paths start.
	Base string
	// Dir has the state or, with Etcd, what is local of it.
	Dir  string
	Etcd *config.Etcd
}

// LocationOf is the location that a site's settings and state block give.
func LocationOf(site *config.Site, base string) Location {
	return Location{Base: base, Dir: site.Settings.StateDir, Etcd: site.Etcd}
}

func defaultLocation(base string) Location { return Location{Base: base, Dir: ".napctl"} }

func (l Location) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.Base, name)
}

// LocalDir is Dir in full.
func (l Location) LocalDir() string {
	dir, _ := filepath.Abs(l.path(cmp.Or(l.Dir, "."))) // Without a working directory, opening the state fails.
	return dir
}

// Prefix tells apart the states that have one LocalDir. It is empty without etcd.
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
	return (l.LocalDir() == other.LocalDir() || textfile.Same(l.LocalDir(), other.LocalDir())) && reflect.DeepEqual(l.stored().Etcd, other.stored().Etcd)
}

// Open opens the state, and makes it if need be. With a patience, it waits no longer than that, and neither does any call of a local state.
func (l Location) Open(ctx context.Context, patience time.Duration) (*state.Store, error) {
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*patience)
		defer cancel()
	}
	switch {
	case l.Etcd != nil:
		return state.OpenEtcd(ctx, l.LocalDir(), l.etcd())
	case patience > 0:
		return state.OpenWithPatience(ctx, l.LocalDir(), patience)
	default:
		return state.Open(ctx, l.LocalDir())
	}
}

// Exists reports whether there is a state, and makes none.
func (l Location) Exists(ctx context.Context) (bool, error) {
	if l.Etcd != nil {
		return state.ExistsInEtcd(ctx, l.etcd())
	}
	return state.Exists(l.LocalDir())
}

func (l Location) etcd() state.Etcd {
	e := state.Etcd(*l.Etcd)
	e.CAFile, e.CertFile, e.KeyFile = l.path(e.CAFile), l.path(e.CertFile), l.path(e.KeyFile)
	return e
}

// RecordName is the file, beside the configuration, in which an apply records where the state is.
const RecordName = ".napctl-state.json"

// record's JSON form is part of the stored format.
type record struct {
	Dir  string      `json:"state_dir"`
	Etcd *storedEtcd `json:"etcd,omitempty"`
	// WrittenIn is the configuration's directory, in full.
	WrittenIn string `json:"written_in"`
	// SecretVariables is for the wrappers, whose users may have no right to the state.
	SecretVariables []string `json:"secret_variables,omitempty"`
}

type storedEtcd struct {
	Endpoints []string      `json:"endpoints"`
	Prefix    string        `json:"prefix"`
	Username  string        `json:"username,omitzero"`
	Password  fleet.Secret  `json:"-"`
	CAFile    string        `json:"ca_file,omitzero"`
	CertFile  string        `json:"cert_file,omitzero"`
	KeyFile   string        `json:"key_file,omitzero"`
	TTL       time.Duration `json:"ttl_nanoseconds"`
}

func (l Location) stored() record {
	r := record{Dir: l.Dir}
	if l.Etcd != nil {
		r.Etcd = new(storedEtcd(*l.Etcd))
		r.Etcd.Password = fleet.Secret{}
	}
	return r
}

// recorded returns the location that the last apply in a directory has recorded, without its password.
// A record that is damaged or a copy counts as none, so that the files decide.
func recorded(base string) (l Location, secretVariables []string, found bool) {
	r, found := readRecord(base)
	if !found || r.isCopyIn(base) {
		return Location{}, nil, false
	}
	return r.location(base), r.SecretVariables, true
}

func readRecord(base string) (r record, found bool) {
	text, err := os.ReadFile(filepath.Join(base, RecordName))
	return r, err == nil && json.Unmarshal(text, &r) == nil && r.Dir != ""
}

func (r record) location(base string) Location {
	return Location{Base: base, Dir: r.Dir, Etcd: (*config.Etcd)(r.Etcd)}
}

// isCopy reports whether a configuration's directory was copied from another, with its record.
func isCopy(base string) bool {
	r, found := readRecord(base)
	return found && r.isCopyIn(base)
}

// isCopyIn tells a directory that was copied, as for staging, from one that was renamed: the original still has its record.
func (r record) isCopyIn(base string) bool {
	if r.WrittenIn == "" || textfile.Same(r.WrittenIn, base) {
		return false
	}
	_, hasOriginal := readRecord(r.WrittenIn)
	return hasOriginal
}

func (l Location) record(site *config.Site) error {
	r := l.stored()
	r.SecretVariables = site.Secrets.Variables
	// A link to the directory may come to lead to another.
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
