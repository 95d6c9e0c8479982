package funcs

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/collect"
)

// predictedDigits drops the noise of rounding, which ceil() would turn into a whole core.
const predictedDigits = 10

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
	m, err := env.model(args[0])
	if err != nil {
		return cty.NilVal, err
	}
	values, given := make([]float64, len(m.keys)), make([]bool, len(m.keys))
	for name, v := range args[1].Elements() {
		key := model.Key(name.AsString())
		i := slices.Index(m.keys, key)
		if i < 0 {
			return cty.NilVal, fmt.Errorf("the model has no input %.60q. %s", name.AsString(), diag.Hint(key, slices.Values(m.keys), m.takes()))
		} else if given[i] {
			return cty.NilVal, fmt.Errorf("the input %.60q is given in two spellings: remove one", key)
		}
		if values[i], err = inputValue(v, m.Inputs[i]); err != nil {
			return cty.NilVal, fmt.Errorf("the input %.60q %w", name.AsString(), err)
		}
		given[i] = true
	}
	if i := slices.Index(given, false); i >= 0 {
		return cty.NilVal, fmt.Errorf("the input %.60q is missing. %s", m.keys[i], m.takes())
	}
	result := m.Predict(values)
	if math.IsNaN(result) || math.IsInf(result, 0) {
		return cty.NilVal, errNumberRange
	}
	return cty.NumberFloatVal(model.Round(result, predictedDigits)), nil
}

func (m loadedModel) takes() string {
	names := collect.Map(m.keys, func(key string) string { return fmt.Sprintf("%.60q", key) })
	return "The model takes " + strings.Join(names, ", ") + "."
}

func inputValue(v cty.Value, input model.Column) (float64, error) {
	v, err := Convert(v, cty.Number)
	if err != nil || v.IsNull() {
		return 0, errors.New("must be a number")
	}
	value, _ := v.AsBigFloat().Float64()
	if least, most := input.Reach(); value < least || value > most {
		return 0, fmt.Errorf("is %g, too far outside the %g to %g that the model has seen; it predicts from %.6g to %.6g. "+
			"Check the unit, or learn from a wider range", value, input.Min, input.Max, least, most)
	}
	return value, nil
}
