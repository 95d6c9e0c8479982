package funcs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/collect"
)

// loadedModel is the result of decoding a model file. A failure is cached too, since every node may use the model.
type loadedModel struct {
	*model.Model
	// keys holds the model.Key of each input.
	keys []string
	err  error
}

func (env *Environment) model(path cty.Value) (loadedModel, error) {
	key := filepath.Clean(env.Path(path.AsString()))
	m, decoded := env.models[key]
	if !decoded {
		text, err := env.file([]cty.Value{path})
		if err != nil {
			return m, err
		}
		m.err = errors.New(tooManyValues)
		if !hasTooManyValues(text.AsString()) {
			m.Model, m.err = model.Decode([]byte(text.AsString()))
		}
		if m.err == nil {
			for _, input := range m.Inputs {
				m.keys = append(m.keys, model.Key(input.Name))
			}
		}
		env.models[key] = m
	}
	if m.err != nil {
		return m, fmt.Errorf("%.200q %w", path.AsString(), m.err)
	}
	return m, nil
}

func predictReads([]cty.Value, int) cty.Type { return cty.Map(cty.Number) }

func (env *Environment) predict(args []cty.Value) (cty.Value, error) {
	if !IsMapping(args[1].Type()) {
		return cty.NilVal, errors.New("the second argument must name the inputs, as in { requests = 120 }")
	}
	var (
		names []string
		given []cty.Value
	)
	for name, v := range args[1].Elements() {
		names, given = append(names, name.AsString()), append(given, v)
	}
	m, order, err := env.Model(args[0].AsString(), names)
	if err != nil {
		return cty.NilVal, err
	}
	values := make([]float64, len(order))
	for i, position := range order {
		v, err := Convert(given[position], cty.Number)
		if err != nil || v.IsNull() {
			return cty.NilVal, fmt.Errorf("the input %.60q must be a number", names[position])
		}
		values[i], _ = v.AsBigFloat().Float64()
	}
	result, err := m.PredictWithinReach(values)
	return cty.NumberFloatVal(result), err
}

// Model reads a model file for a call of predict that gives the named inputs. order has the position in names of each of
// the model's inputs.
func (env *Environment) Model(path string, names []string) (_ *model.Model, order []int, _ error) {
	m, err := env.model(cty.StringVal(path))
	if err != nil {
		return nil, nil, err
	}
	order = slices.Repeat([]int{-1}, len(m.keys))
	for position, name := range names {
		key := model.Key(name)
		i := slices.Index(m.keys, key)
		if i < 0 {
			return nil, nil, fmt.Errorf("the model has no input %.60q. %s", name, diag.Hint(key, slices.Values(m.keys), m.takes()))
		} else if order[i] >= 0 {
			return nil, nil, fmt.Errorf("the input %.60q is given in two spellings: remove one", key)
		}
		order[i] = position
	}
	if i := slices.Index(order, -1); i >= 0 {
		return nil, nil, fmt.Errorf("the input %.60q is missing. %s", m.keys[i], m.takes())
	}
	return m.Model, order, nil
}

func (m loadedModel) takes() string {
	names := collect.Map(m.keys, func(key string) string { return fmt.Sprintf("%.60q", key) })
	return "The model takes " + strings.Join(names, ", ") + "."
}
