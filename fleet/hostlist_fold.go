package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// CompareNames orders names as people do, with n2 before n10. The order is
// total: only equal names compare as 0, so n01 and n1 differ.
func CompareNames(a, b string) int {
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		if !isDigit(a[i]) || !isDigit(b[j]) {
			if a[i] != b[j] {
				return cmp.Compare(a[i], b[j])
			}
			i, j = i+1, j+1
			continue
		}
		x, y := leadingDigits(a[i:]), leadingDigits(b[j:])
		i, j = i+len(x), j+len(y)
		if order := compareDigits(strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")); order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(a)-i, len(b)-j), strings.Compare(a, b))
}

// compareDigits orders runs of digits by width, and then by value.
func compareDigits(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// hostProduct is a set of names that one item of a host list can stand for.
type hostProduct struct {
	// first is the lowest of its names.
	first string
	// fields holds, for each number in the names, its digits or a bracket.
	fields []string
}

// numberMark stands for a number in the shape of a name. No valid name contains it.
const numberMark = "["

// FoldHosts writes names, given in any order, as a short host list. For names
// that ExpandHosts accepts, expanding the result gives the same set. No names
// give "".
func FoldHosts(names []string) string {
	sorted := slices.Compact(slices.SortedFunc(slices.Values(names), CompareNames))
	type item struct{ first, text string }
	var items []item
	byShape := map[string][]hostProduct{}
	for _, name := range sorted {
		if strings.Contains(name, numberMark) {
			items = append(items, item{name, name})
			continue
		}
		shape, numbers := splitNumbers(name)
		byShape[shape] = append(byShape[shape], hostProduct{first: name, fields: numbers})
	}
	for shape, products := range byShape {
		texts := strings.Split(shape, numberMark)
		for field := len(texts) - 2; field >= 0 && len(products) > 1; field-- {
			products = mergeAlong(products, field)
		}
		for _, product := range products {
			var text strings.Builder
			for i, field := range product.fields {
				text.WriteString(texts[i])
				text.WriteString(field)
			}
			text.WriteString(texts[len(texts)-1])
			items = append(items, item{product.first, text.String()})
		}
	}
	slices.SortFunc(items, func(a, b item) int { return CompareNames(a.first, b.first) })
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.text
	}
	return strings.Join(texts, ",")
}

// splitNumbers takes the numbers out of a name. One too large for a bracket
// stays as text.
func splitNumbers(name string) (shape string, numbers []string) {
	var text strings.Builder
	for name != "" {
		digits := leadingDigits(name)
		if digits == "" {
			text.WriteByte(name[0])
			name = name[1:]
			continue
		}
		if _, err := strconv.Atoi(digits); err != nil {
			text.WriteString(digits)
		} else {
			text.WriteString(numberMark)
			numbers = append(numbers, digits)
		}
		name = name[len(digits):]
	}
	return text.String(), numbers
}

// mergeAlong joins the products that differ only in one field, which must not
// be a bracket yet.
func mergeAlong(products []hostProduct, field int) []hostProduct {
	var merged []hostProduct
	var numbers [][]string
	var key []byte
	positions := map[string]int{}
	for _, product := range products {
		key = key[:0]
		for i, other := range product.fields {
			if i != field {
				key = append(append(key, other...), ' ')
			}
		}
		position, seen := positions[string(key)]
		if !seen {
			position = len(merged)
			positions[string(key)] = position
			merged, numbers = append(merged, product), append(numbers, nil)
		}
		numbers[position] = append(numbers[position], product.fields[field])
	}
	for i := range merged {
		merged[i].fields[field] = foldNumbers(numbers[i])
	}
	return merged
}

func foldNumbers(numbers []string) string {
	if len(numbers) == 1 {
		return numbers[0]
	}
	slices.SortFunc(numbers, compareDigits)
	var spans []string
	var next []byte
	for len(numbers) > 0 {
		low, _ := strconv.Atoi(numbers[0]) // splitNumbers has checked it.
		length := 1
		// Comparing text, not values, keeps every name's padding.
		for ; length < len(numbers); length++ {
			next = appendPadded(next[:0], low+length, len(numbers[0]))
			if string(next) != numbers[length] {
				break
			}
		}
		if length == 1 {
			spans = append(spans, numbers[0])
		} else {
			spans = append(spans, numbers[0]+"-"+numbers[length-1])
		}
		numbers = numbers[length:]
	}
	return "[" + strings.Join(spans, ",") + "]"
}
