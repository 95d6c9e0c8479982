package fleetgen

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// families holds the shapes of fleet that Generate knows.
var families = map[string]func(g *generator, size int){
	"hpc": (*generator).hpc, "capacity": (*generator).capacity, "replicas": (*generator).replicas, "services": (*generator).services,
}

// Generate returns a fleet of about size nodes, which depends only on the
// arguments. Its nodes have no devices, and draw whole watts.
func Generate(family string, size int, seed uint64) (*Instance, error) {
	const largest = 1_000_000
	if size < 1 || size > largest {
		return nil, fmt.Errorf("the size must be from 1 to %d, and not %d", largest, size)
	}
	build := families[family]
	if build == nil {
		return nil, fmt.Errorf("there is no family %q: choose from %s", family, strings.Join(slices.Sorted(maps.Keys(families)), ", "))
	}
	g := &generator{rng: rand.New(rand.NewPCG(seed, 0x6e6170))}
	build(g, size)
	return g.finish()
}

type generator struct {
	builder
	rng *rand.Rand
}

// around returns a whole number within the given percentage of nominal.
func (g *generator) around(nominal, percent int) int {
	// The conversion keeps compilers from fusing the arithmetic, whose rounding
	// would then differ between processors.
	offset := float64(float64(nominal*percent) / 50 * (g.rng.Float64() - 0.5))
	return nominal + int(math.Round(offset))
}

// between includes both ends.
func (g *generator) between(low, high int) int { return low + g.rng.IntN(high-low+1) }

func (g *generator) chance(percent int) bool { return g.rng.IntN(100) < percent }

func pick[T any](g *generator, from []T) T { return from[g.rng.IntN(len(from))] }

// sample returns count different elements, in random order.
func sample[T any](g *generator, from []T, count int) []T {
	pool := slices.Clone(from)
	for i := range count {
		j := g.between(i, len(pool)-1)
		pool[i], pool[j] = pool[j], pool[i]
	}
	return pool[:count:count]
}

// divide rounds to the nearest whole number.
func divide(a, b int) int { return (a + b/2) / b }
