// Package collect has the operations on slices that the standard library lacks.
package collect

// Set returns the items as a set.
func Set[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Filter returns a new slice of the items that keep accepts, or nil if there are none.
func Filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// OrEmpty turns nil into an empty slice, which JSON shows as [] and not as null.
func OrEmpty[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Map returns a new slice of what convert gives for each item.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Strings converts names of a string type to plain strings.
func Strings[S ~string](names []S) []string {
	return Map(names, func(name S) string { return string(name) })
}
