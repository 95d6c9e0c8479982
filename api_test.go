package napctl_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const apiListing = "testdata/api.txt"

var updateAPI = flag.Bool("update-api", false, "rewrite "+apiListing)

func TestThePublicAPIIsAsListed(t *testing.T) {
	var api apiWalk
	for _, pkg := range publicPackages(t) {
		api.addPackage(pkg)
	}
	for _, leak := range api.leaks {
		t.Error(leak)
	}
	slices.Sort(api.lines)
	if *updateAPI {
		if err := os.WriteFile(apiListing, []byte(strings.Join(api.lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(apiListing)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	if !slices.Equal(listed, api.lines) {
		t.Errorf("the public API is not as in %s:\n%s%s\n"+
			"The names that the Example tests use are promised for good.\n"+
			"To accept the difference, run: go test . -run PublicAPI -update-api",
			apiListing, linesOnlyIn(listed, api.lines, "- "), linesOnlyIn(api.lines, listed, "+ "))
	}
}

func linesOnlyIn(these, others []string, mark string) string {
	var text strings.Builder
	for _, line := range these {
		if !slices.Contains(others, line) {
			text.WriteString(mark + line + "\n")
		}
	}
	return text.String()
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// publicPackages reads the compiler's export data, which the build cache mostly has already.
func publicPackages(t *testing.T) (public []*types.Package) {
	t.Helper()
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,DepOnly",
		".", "./fleet/...", "./config/...", "./planner/...", "./providers/...", "./state/...")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var listed struct {
			ImportPath, Dir, Export string
			DepOnly                 bool
		}
		if err := decoder.Decode(&listed); err != nil {
			t.Fatal(err)
		}
		exports[listed.ImportPath] = listed.Export
		if strings.HasPrefix(listed.ImportPath+"/", module) {
			// go test reuses a result until a file that the test itself has looked at changes.
			if _, err := os.ReadDir(listed.Dir); err != nil {
				t.Fatal(err)
			}
		}
		if !listed.DepOnly && !isInternal(listed.ImportPath) {
			pkg, err := compiled.Import(listed.ImportPath)
			if err != nil {
				t.Fatal(err)
			}
			public = append(public, pkg)
		}
	}
	return public
}

// apiWalk makes a line of each name that another module can use, without what it cannot depend on, such as the names of parameters.
type apiWalk struct {
	lines []string
	// leaks are the names whose types another module cannot spell.
	leaks []string

	pkg  *types.Package
	name string
}

func (w *apiWalk) add(name, kind string, describe func() string) {
	path, isBelowRoot := strings.CutPrefix(w.pkg.Path(), module)
	if !isBelowRoot {
		path = w.pkg.Name()
	}
	w.name = path + "." + name
	w.lines = append(w.lines, strings.TrimSpace(w.name+" "+kind+" "+describe()))
}

func (w *apiWalk) addPackage(pkg *types.Package) {
	w.pkg = pkg
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			w.add(name, "const", func() string { return w.spell(object.Type()) + " = " + object.Val().ExactString() })
		case *types.Var:
			w.add(name, "var", func() string { return w.spell(object.Type()) })
		case *types.Func:
			w.add(name, "func", func() string { return w.signature(object.Signature()) })
		case *types.TypeName:
			w.addType(object)
		}
	}
}

// addType lists an alias as it does any other type, since an alias can publish an internal type's fields and methods.
func (w *apiWalk) addType(object *types.TypeName) {
	name, receiver := object.Name(), types.Type(types.NewPointer(object.Type()))
	switch underlying := object.Type().Underlying().(type) {
	case *types.Struct:
		w.add(name, "type", func() string { return "struct" })
		w.addFields(name, underlying)
	case *types.Interface:
		// With the count, a new method shows as a change, and not as an addition.
		w.add(name, "type", func() string { return fmt.Sprintf("interface of %d", underlying.NumMethods()) })
		receiver = object.Type()
	default:
		w.add(name, "type", func() string { return w.spell(underlying) })
	}
	onValue := types.NewMethodSet(object.Type())
	for method := range types.NewMethodSet(receiver).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			kind := "method"
			if onValue.Lookup(f.Pkg(), f.Name()) == nil {
				kind = "pointer method"
			}
			w.add(name+"."+f.Name(), kind, func() string { return w.signature(f.Signature()) })
		}
	}
}

func (w *apiWalk) addFields(owner string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field, kind := fields.Field(i), "field"
		if field.Embedded() {
			kind = "embedded"
		}
		if field.Exported() {
			w.add(owner+"."+field.Name(), kind, func() string { return w.spell(field.Type()) + " " + fields.Tag(i) })
		} else if promoted, isStruct := pointee(field.Type()).Underlying().(*types.Struct); isStruct && field.Embedded() {
			w.addFields(owner, promoted)
		}
	}
}

func pointee(t types.Type) types.Type {
	if pointer, isPointer := t.(*types.Pointer); isPointer {
		return pointer.Elem()
	}
	return t
}

func (w *apiWalk) signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (words []string) {
		for v := range tuple.Variables() {
			words = append(words, w.spell(v.Type()))
		}
		return words
	}
	params, results := spellAll(s.Params()), spellAll(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	if len(results) > 1 {
		return text + " (" + strings.Join(results, ", ") + ")"
	}
	return strings.TrimSpace(text + " " + strings.Join(results, ""))
}

func (w *apiWalk) spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Pointer:
		return "*" + w.spell(t.Elem())
	case *types.Slice:
		return "[]" + w.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), w.spell(t.Elem()))
	case *types.Map:
		return "map[" + w.spell(t.Key()) + "]" + w.spell(t.Elem())
	case *types.Signature:
		return "func" + w.signature(t)
	case *types.Named:
		return w.spellName(t.Obj(), t.TypeArgs())
	case *types.Alias:
		return w.spellName(t.Obj(), t.TypeArgs())
	default:
		return types.TypeString(t, (*types.Package).Name)
	}
}

func (w *apiWalk) spellName(object *types.TypeName, arguments *types.TypeList) string {
	text := object.Name()
	if pkg := object.Pkg(); pkg != nil && (!object.Exported() || isInternal(pkg.Path())) {
		text = w.aliasOf(object)
		if text == "" {
			text = pkg.Name() + "." + object.Name()
			w.leaks = append(w.leaks, fmt.Sprintf("%s needs %s, which another module cannot name", w.name, text))
		}
	} else if pkg != nil && pkg != w.pkg {
		text = pkg.Name() + "." + text
	}
	var words []string
	for argument := range arguments.Types() {
		words = append(words, w.spell(argument))
	}
	if words != nil {
		text += "[" + strings.Join(words, ", ") + "]"
	}
	return text
}

// aliasOf returns the name under which the package publishes a hidden type, or "".
func (w *apiWalk) aliasOf(hidden *types.TypeName) string {
	for _, name := range w.pkg.Scope().Names() {
		if alias, isType := w.pkg.Scope().Lookup(name).(*types.TypeName); isType && alias.Exported() && types.Identical(alias.Type(), hidden.Type()) {
			return name
		}
	}
	return ""
}
