package solver

import "encoding/binary"

// Caching: the same part turns up again and again, such as a pod under every choice of spines that does not affect it, or
// racks that are built alike. The key is the whole part and not a hash of it, so a hit is always correct.

// maxCacheBytes bounds the keys that one searcher keeps.
const maxCacheBytes = 32 << 20

type cache struct {
	known map[string]*outcome
	bytes int
	key   []byte
}

// cachedOutcome returns what is known of a part, for the caller to add to. Only parts that have just split off are worth
// keeping.
func (s *searcher) cachedOutcome(p *problem, worthKeeping bool) *outcome {
	if !worthKeeping {
		return &outcome{bound: s.bounder.bound(p)}
	}
	c := &s.cache
	c.key = p.appendKey(c.key[:0])
	known := c.known[string(c.key)]
	if known == nil {
		c.bytes += len(c.key) + 64
		if c.known == nil || c.bytes > maxCacheBytes {
			c.known, c.bytes = map[string]*outcome{}, 0
		}
		known = &outcome{bound: s.bounder.bound(p)}
		c.known[string(c.key)] = known
	}
	return known
}

func (p *problem) appendKey(key []byte) []byte {
	key = binary.AppendVarint(key, int64(len(p.vars)))
	for v := range p.vars {
		key = binary.AppendVarint(key, p.vars[v].cost)
	}
	for i := range p.rows {
		r := &p.rows[i]
		for _, n := range [...]int64{int64(r.owner), r.need, r.heaviest, int64(r.end - r.start)} {
			key = binary.AppendVarint(key, n)
		}
		for _, t := range p.termsOf(r) {
			key = binary.AppendVarint(key, int64(t.v))
			if r.heaviest > 1 {
				key = binary.AppendVarint(key, t.weight)
			}
		}
	}
	return key
}
