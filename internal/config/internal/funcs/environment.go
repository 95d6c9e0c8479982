package funcs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Environment is what functions may read apart from their arguments.
type Environment struct {
	// Dir is where relative paths start.
	Dir string
	Env map[string]string
	// Tagged holds the list of names for each tag.
	Tagged map[string]cty.Value
	// BytesRead is the size of all the files read so far.
	BytesRead int
	// OpenTags says that discovered nodes may bring any tag, so that one which no node has is no error.
	OpenTags bool
	// Texts has each file that has been read, by its path as it was given. A file that is here is not read again.
	Texts map[string][]byte
	// Accepted, if set, replaces the files and the environment. With RereadsSecrets, its secret inputs are read again.
	Accepted       *inputs.Set
	RereadsSecrets bool

	files  map[string]cty.Value
	models map[string]loadedModel
	cells  map[string]cellNumber
}

// NewEnvironment takes the directory where relative paths start, and variables in the form of os.Environ.
func NewEnvironment(dir string, environ []string) *Environment {
	env := &Environment{Dir: dir, Env: map[string]string{}, files: map[string]cty.Value{}, models: map[string]loadedModel{}, cells: map[string]cellNumber{}}
	for _, item := range environ {
		if name, value, ok := strings.Cut(item, "="); ok {
			env.Env[name] = value
		}
	}
	return env
}

// UnreadableError is a failure of file() or env(), which may work for another user.
type UnreadableError struct{ error }

func (e UnreadableError) Unwrap() error { return e.error }

// LostInputError is the failure to read an input that the accepted configuration had. No default may replace that input.
type LostInputError struct{ error }

// Path resolves a path that the user gave.
func (env *Environment) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(env.Dir, path)
}

// Read returns a file's text. An error gives the cause, but not the path.
func (env *Environment) Read(path string) ([]byte, error) {
	text, known := env.Texts[path]
	if !known {
		var err error
		if text, err = textfile.Read(env.Path(path), syntax.MaxFileBytes); err != nil {
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			return nil, err
		}
		env.Texts[path] = text
	}
	env.BytesRead += len(text)
	return text, nil
}

var errWasMissing = errors.New("it was not there at the last apply")

// input returns an input as the accepted configuration has stored it, or else calls read.
func (env *Environment) input(kind inputs.Kind, name string, read func() (string, error)) (string, error) {
	var accepted inputs.Input
	isAccepted := false
	if env.Accepted != nil && kind == inputs.File {
		accepted, isAccepted = env.Accepted.Files[name]
	} else if env.Accepted != nil {
		accepted, isAccepted = env.Accepted.Env[name]
	}
	switch {
	case !isAccepted || env.RereadsSecrets && accepted.Secret && accepted.Missing:
		return read()
	case env.RereadsSecrets && accepted.Secret:
		text, err := read()
		if err == nil && text == "" {
			err = fmt.Errorf("%.200q is empty", name)
		}
		if err != nil {
			return "", LostInputError{err}
		}
		return text, nil
	case accepted.Missing:
		return "", errWasMissing
	case accepted.Withheld:
		return "", LostInputError{fmt.Errorf("%.200q is withheld", name)}
	default:
		env.BytesRead += len(accepted.Text)
		return accepted.Content(), nil
	}
}

func (env *Environment) file(args []cty.Value) (cty.Value, error) {
	path := args[0].AsString()
	if text, read := env.files[path]; read {
		return text, nil
	}
	text, err := env.input(inputs.File, path, func() (string, error) {
		text, err := env.Read(path)
		if err != nil {
			err = fmt.Errorf("cannot read %.200q: %w. A relative path starts at the configuration's directory", path, err)
		}
		return string(text), err
	})
	if err != nil {
		return cty.NilVal, UnreadableError{err}
	}
	env.files[path] = cty.StringVal(text)
	return env.files[path], nil
}

func (env *Environment) env(args []cty.Value) (cty.Value, error) {
	name := args[0].AsString()
	text, err := env.input(inputs.Env, name, func() (string, error) {
		if text, set := env.Env[name]; set {
			return text, nil
		}
		return "", fmt.Errorf("%.60q is not set in the environment", name)
	})
	switch {
	case err == nil:
		return cty.StringVal(text), nil
	case errors.As(err, new(LostInputError)):
		return cty.NilVal, err
	case len(args) == 2:
		return args[1], nil
	default:
		return cty.NilVal, UnreadableError{fmt.Errorf("%w: set it, or give a default as a second argument", err)}
	}
}

// withheld implements inputs.WithheldCall, which stands for a secret in a stored configuration.
func withheld([]cty.Value) (cty.Value, error) {
	return cty.NilVal, LostInputError{errors.New("it was written in a *.hcl file, which no longer has it or does not parse")}
}

func (env *Environment) tagged(args []cty.Value) (cty.Value, error) {
	tag := args[0].AsString()
	if names, used := env.Tagged[tag]; used {
		return names, nil
	}
	if env.OpenTags {
		return Strings(nil), nil
	}
	return cty.NilVal, &unknownTagError{tag, env}
}

// unknownTagError puts off the search for a suggestion until it is shown.
type unknownTagError struct {
	tag         string
	environment *Environment
}

func (e *unknownTagError) Error() string {
	return fmt.Sprintf("no node has the tag %.60q. %s", e.tag,
		diag.Hint(e.tag, maps.Keys(e.environment.Tagged), "Add it to the tags of a node."))
}

// cidrHost counts a negative number back from the end of the network.
func cidrHost(args []cty.Value) (cty.Value, error) {
	network, err := netip.ParsePrefix(args[0].AsString())
	if err != nil {
		return cty.NilVal, errors.New(`the first argument must be a network, such as "192.0.2.0/24" or "2001:db8::/64"`)
	}
	// The usual case runs once for each node, and needs no big numbers.
	if number, whole := Int(args[1]); whole && network.Addr().Is4() && number >= 0 && int64(number) < 1<<(32-network.Bits()) {
		octets := network.Masked().Addr().As4()
		binary.BigEndian.PutUint32(octets[:], binary.BigEndian.Uint32(octets[:])+uint32(number))
		return cty.StringVal(netip.AddrFrom4(octets).String()), nil
	}
	offset, accuracy := args[1].AsBigFloat().Int(nil)
	if accuracy != big.Exact {
		return cty.NilVal, errors.New("the host number must be a whole number")
	}
	base := network.Masked().Addr()
	size := new(big.Int).Lsh(big.NewInt(1), uint(base.BitLen()-network.Bits()))
	if offset.Sign() < 0 {
		offset.Add(offset, size)
	}
	if offset.Sign() < 0 || offset.Cmp(size) >= 0 {
		return cty.NilVal, fmt.Errorf("the network has only %d addresses: use a larger one, or a smaller host number", size)
	}
	octets := base.AsSlice()
	address, _ := netip.AddrFromSlice(offset.Add(offset, new(big.Int).SetBytes(octets)).FillBytes(octets))
	return cty.StringVal(address.String()), nil
}
