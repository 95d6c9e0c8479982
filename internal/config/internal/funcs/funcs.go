// Package funcs holds the functions of the configuration language, and the
// conversions that they share with the decoder.
package funcs

import (
	"errors"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/napctl/napctl/internal/util/collect"
)

type mark struct{}

// Sensitive is the mark on a value that must not be shown.
var Sensitive mark

// Func is one function. Its caller converts the arguments to Params.
type Func struct {
	Params []cty.Type
	// Required is the fewest arguments. If Variadic, the last parameter repeats.
	Required int
	Variadic bool
	Call     func(args []cty.Value) (cty.Value, error)
	// Cost bounds the size of a result that may dwarf the arguments, in values,
	// so that a call can be refused before it is made. It sees no marks or nulls.
	Cost func(args []cty.Value) float64
	// CostIsAll says that Cost is accurate enough that the result need not be measured.
	CostIsAll bool

	// Reads, if set, gives the type that the function converts an argument to, where Params allows any type.
	Reads func(args []cty.Value, position int) cty.Type

	// Raw functions deal with null and sensitive arguments themselves. The
	// others get neither, and their result is sensitive if an argument was.
	Raw bool
	// Shallow functions take the same time however large their arguments are.
	// They are also Raw.
	Shallow bool
}

// BytesPerValue is how much text costs as much as one value.
const BytesPerValue = 16

var (
	anyType = cty.DynamicPseudoType
	anyList = cty.List(anyType)
)

func native(call func([]cty.Value) (cty.Value, error), params ...cty.Type) Func {
	return Func{Params: params, Required: len(params), Call: call}
}

func (f Func) requiring(count int) Func { f.Required = count; return f }
func (f Func) variadic() Func           { f.Variadic = true; return f }
func (f Func) raw() Func                { f.Raw = true; return f }
func (f Func) shallow() Func            { f.Raw, f.Shallow = true, true; return f }

func (f Func) costing(cost func([]cty.Value) float64) Func { f.Cost = cost; return f }

func (f Func) reading(reads func([]cty.Value, int) cty.Type) Func { f.Reads = reads; return f }

func decoder(decode func([]cty.Value) (cty.Value, error)) Func {
	f := native(decode, cty.String).costing(separatorCost)
	f.CostIsAll = true
	return f
}

// standard adapts a function of go-cty.
func standard(impl function.Function) Func {
	f := Func{Raw: true, Required: len(impl.Params())}
	for _, param := range impl.Params() {
		f.Params = append(f.Params, param.Type)
	}
	if param := impl.VarParam(); param != nil {
		f.Params, f.Variadic = append(f.Params, param.Type), true
	}
	f.Call = func(args []cty.Value) (cty.Value, error) {
		result, err := impl.Call(args)
		if _, crashed := errors.AsType[function.PanicError](err); crashed {
			err = errors.New("it has no result for these arguments") // Not a stack trace.
		}
		return result, err
	}
	return f
}

func conversion(to cty.Type) Func {
	return native(func(args []cty.Value) (cty.Value, error) { return args[0], nil }, to).raw()
}

// Table returns the functions by name. Those that read from outside use environment.
func Table(environment *Environment) map[string]Func {
	table := map[string]Func{
		"all_of":   native(allOf, anyType).variadic().requiring(0),
		"any_of":   native(anyOf, anyType).variadic(),
		"at_least": native(atLeast, cty.Number, anyType).variadic(),
		"capacity": native(capacity, cty.String, cty.Number, anyType).variadic(),
		"hosts":    native(hosts, cty.String),
		"tagged":   native(environment.tagged, cty.String),

		"env":        native(environment.env, cty.String, cty.String).requiring(1),
		"file":       native(environment.file, cty.String),
		"predict":    native(environment.predict, cty.String, anyType).reading(predictReads),
		"csvdecode":  decoder(environment.csvDecode),
		"jsondecode": decoder(jsonDecode),
		"cidrhost":   native(cidrHost, cty.String, cty.Number),
		"sensitive":  native(sensitive, anyType).raw(),

		"coalesce": native(coalesce, anyType).variadic().raw(),
		"contains": native(contains, anyType, anyType),
		"distinct": native(distinct, anyList),
		"element":  native(element, anyType, cty.Number).shallow(),
		"index":    native(index, anyType, anyType),
		"length":   native(length, anyType).shallow(),
		"lookup":   native(lookup, anyType, cty.String, anyType).requiring(2).shallow(),
		"range":    native(numberRange, cty.Number, cty.Number, cty.Number).requiring(1),
		"replace":  native(replace, cty.String, cty.String, cty.String).costing(replaceCost),

		"setintersection": setOperation(intersection, anyList).variadic(),
		"setproduct":      native(setProduct, anyType, anyType).variadic().costing(productCost),
		"setsubtract":     setOperation(difference, anyList, anyList),
		"setunion":        setOperation(union, anyList).variadic(),
		"toset":           setOperation(union, anyList),

		"format":     standard(stdlib.FormatFunc).costing(formatCost).reading(formatReads),
		"formatlist": standard(stdlib.FormatListFunc).costing(formatListCost).reading(formatReads),
		"indent":     standard(stdlib.IndentFunc).costing(indentCost),
		"join":       standard(stdlib.JoinFunc).costing(joinCost),
		"jsonencode": standard(stdlib.JSONEncodeFunc).costing(encodeCost),
		"parseint":   standard(stdlib.ParseIntFunc).costing(parseIntCost),
		"regex":      standard(stdlib.RegexFunc).costing(regexCost),
		"regexall":   standard(stdlib.RegexAllFunc).costing(regexAllCost),
		"split":      standard(stdlib.SplitFunc).costing(splitCost),

		"tobool":   conversion(cty.Bool),
		"tolist":   conversion(anyList),
		"tomap":    conversion(cty.Map(anyType)),
		"tonumber": conversion(cty.Number),
		"tostring": conversion(cty.String),
	}
	for name, impl := range map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc, "log": stdlib.LogFunc,
		"max": stdlib.MaxFunc, "min": stdlib.MinFunc, "pow": stdlib.PowFunc, "signum": stdlib.SignumFunc,

		"chomp": stdlib.ChompFunc, "lower": stdlib.LowerFunc, "strrev": stdlib.ReverseFunc,
		"substr": stdlib.SubstrFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
		"upper": stdlib.UpperFunc,

		"chunklist": stdlib.ChunklistFunc, "coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc,
		"concat": stdlib.ConcatFunc, "flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "merge": stdlib.MergeFunc,
		"reverse": stdlib.ReverseListFunc, "slice": stdlib.SliceFunc,
		"sort": stdlib.SortFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

		"formatdate": stdlib.FormatDateFunc, "timeadd": stdlib.TimeAddFunc,
	} {
		table[name] = standard(impl)
	}
	if environment.Accepted != nil {
		table["withheld"] = native(withheld)
	}
	return table
}

func sensitive(args []cty.Value) (cty.Value, error) { return args[0].Mark(Sensitive), nil }

// replace takes a pattern between slashes as a regular expression.
func replace(args []cty.Value) (cty.Value, error) {
	if pattern, isRegex := betweenSlashes(args[1].AsString()); isRegex {
		return stdlib.RegexReplace(args[0], cty.StringVal(pattern), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}

func betweenSlashes(text string) (string, bool) {
	if len(text) > 1 && strings.HasPrefix(text, "/") && strings.HasSuffix(text, "/") {
		return text[1 : len(text)-1], true
	}
	return text, false
}

// Strings makes a list, which may be empty.
func Strings(texts []string) cty.Value {
	if len(texts) == 0 {
		return cty.ListValEmpty(cty.String)
	}
	return cty.ListVal(collect.Map(texts, cty.StringVal))
}
