package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
)

// sum is the hash of a record.
type sum [sha256.Size]byte

// record is named values, written so that different ones never read alike. A
// zero value is left out: a field that a later version adds changes no sum
// until it is used.
type record []byte

func (r record) sum() sum { return sha256.Sum256(r) }

// always writes a value even if it is empty.
func (r record) always(name, value string) record {
	r = append(binary.AppendUvarint(r, uint64(len(name))), name...)
	return append(binary.AppendUvarint(r, uint64(len(value))), value...)
}

func (r record) text(name, value string) record {
	if value == "" {
		return r
	}
	return r.always(name, value)
}

func (r record) number(name string, value int64) record {
	if value == 0 {
		return r
	}
	return r.always(name, strconv.FormatInt(value, 10))
}

func (r record) optional(name string, value *int) record {
	if value == nil {
		return r
	}
	return r.always(name, strconv.Itoa(*value))
}

func (r record) flag(name string, value bool) record {
	if !value {
		return r
	}
	return r.always(name, "")
}

func (r record) list(name string, values []string) record {
	for _, value := range values {
		r = r.always(name, value)
	}
	return r
}

// unordered writes the record of each item, in an order of its own.
func unordered[T any](r record, name string, items []T, write func(T) record) record {
	records := make([]record, len(items))
	for i, item := range items {
		records[i] = write(item)
	}
	slices.SortFunc(records, func(a, b record) int { return bytes.Compare(a, b) })
	for _, item := range records {
		r = r.always(name, string(item))
	}
	return r
}

func (r record) floats(name string, values ...float64) record {
	bits := make([]byte, 0, 8*len(values))
	for _, value := range values {
		bits = binary.BigEndian.AppendUint64(bits, math.Float64bits(value))
	}
	return r.always(name, string(bits))
}

func amountsRecord[T int64 | float64](r record, name string, amounts map[string]T) record {
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		r = r.always(name+" "+resource, fmt.Sprint(amounts[resource]))
	}
	return r
}
