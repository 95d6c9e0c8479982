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

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Host is what functions may read beyond their arguments.
type Host struct {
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
	// Accepted, if set, answers in the place of the files and the environment. With Afresh, its secret inputs do not.
	Accepted *inputs.Set
	Afresh   bool

	files  map[string]cty.Value
	models map[string]loadedModel
	cells  map[string]cellNumber
}

// UnreadableError is a failure of file() or env() that another user may not have.
type UnreadableError struct{ error }

func (e UnreadableError) Unwrap() error { return e.error }

// LackingError is the failure to read an input that the accepted configuration had, so that no default may take its place.
type LackingError struct{ error }

// Path resolves a path that the user gave.
func (h *Host) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(h.Dir, path)
}

// Read returns a file's text. An error gives the cause, but not the path.
func (h *Host) Read(path string) ([]byte, error) {
	text, known := h.Texts[path]
	if !known {
		var err error
		if text, err = textfile.Read(h.Path(path), syntax.MaxFileBytes); err != nil {
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			return nil, err
		}
		h.Texts[path] = text
	}
	h.BytesRead += len(text)
	return text, nil
}

var errWasMissing = errors.New("it was not there at the last apply")

// input answers from the accepted configuration where that may, and otherwise by calling read.
func (h *Host) input(kind inputs.Kind, name string, read func() (string, error)) (string, error) {
	var accepted inputs.Input
	isAccepted := false
	if h.Accepted != nil && kind == inputs.File {
		accepted, isAccepted = h.Accepted.Files[name]
	} else if h.Accepted != nil {
		accepted, isAccepted = h.Accepted.Env[name]
	}
	switch {
	case !isAccepted || h.Afresh && accepted.Secret && accepted.Missing:
		return read()
	case h.Afresh && accepted.Secret:
		text, err := read()
		if err == nil && text == "" {
			err = fmt.Errorf("%.200q is empty", name)
		}
		if err != nil {
			return "", LackingError{err}
		}
		return text, nil
	case accepted.Missing:
		return "", errWasMissing
	case accepted.Withheld:
		return "", LackingError{fmt.Errorf("%.200q is withheld", name)}
	default:
		h.BytesRead += len(accepted.Text)
		return accepted.Content(), nil
	}
}

func (h *Host) file(args []cty.Value) (cty.Value, error) {
	path := args[0].AsString()
	if text, read := h.files[path]; read {
		return text, nil
	}
	text, err := h.input(inputs.File, path, func() (string, error) {
		text, err := h.Read(path)
		if err != nil {
			err = fmt.Errorf("cannot read %.200q: %w. A relative path starts at the configuration's directory", path, err)
		}
		return string(text), err
	})
	if err != nil {
		return cty.NilVal, UnreadableError{err}
	}
	if h.files == nil {
		h.files = map[string]cty.Value{}
	}
	h.files[path] = cty.StringVal(text)
	return h.files[path], nil
}

func (h *Host) env(args []cty.Value) (cty.Value, error) {
	name := args[0].AsString()
	text, err := h.input(inputs.Env, name, func() (string, error) {
		if text, set := h.Env[name]; set {
			return text, nil
		}
		return "", fmt.Errorf("%.60q is not set in the environment", name)
	})
	switch {
	case err == nil:
		return cty.StringVal(text), nil
	case errors.As(err, new(LackingError)):
		return cty.NilVal, err
	case len(args) == 2:
		return args[1], nil
	default:
		return cty.NilVal, UnreadableError{fmt.Errorf("%w: set it, or give a default as a second argument", err)}
	}
}

// withheld is inputs.WithheldCall.
func withheld([]cty.Value) (cty.Value, error) {
	return cty.NilVal, LackingError{errors.New("it was written in a *.hcl file, which no longer has it or does not parse")}
}

func (h *Host) tagged(args []cty.Value) (cty.Value, error) {
	tag := args[0].AsString()
	if names, used := h.Tagged[tag]; used {
		return names, nil
	}
	if h.OpenTags {
		return Strings(nil), nil
	}
	return cty.NilVal, &unknownTagError{tag, h}
}

// unknownTagError puts off the search for a suggestion until it is shown.
type unknownTagError struct {
	tag  string
	host *Host
}

func (e *unknownTagError) Error() string {
	return fmt.Sprintf("no node has the tag %.60q. %s", e.tag,
		diag.Hint(e.tag, maps.Keys(e.host.Tagged), "Add it to the tags of a node."))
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
