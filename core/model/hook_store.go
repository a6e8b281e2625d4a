package model

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
)

// StoreValueKind is the type of a StoreValue. It is empty for Lua's nil.
type StoreValueKind string

// The kinds, under Lua's names for them.
const (
	NumberValue StoreValueKind = "number"
	TextValue   StoreValueKind = "string"
	BoolValue   StoreValueKind = "boolean"
)

// StoreValue is a plain Lua value: what the hooks' store holds, and what a hook assigns to a field.
type StoreValue struct {
	Kind StoreValueKind `json:"kind,omitempty"`
	// Number is 1 for true.
	Number float64 `json:"number,omitempty"`
	Text   string  `json:"text,omitempty"`
}

func (v StoreValue) String() string {
	switch v.Kind {
	case NumberValue:
		return strconv.FormatFloat(v.Number, 'f', -1, 64)
	case BoolValue:
		return strconv.FormatBool(v.Number != 0)
	}
	return v.Text
}

// The bounds of the hooks' store.
const (
	MaxStoreKeys   = 100_000
	maxStoreKey    = 256
	maxStoreNumber = 1e18
)

// StoreWrite is a write to the hooks' store. It sets a key, removes it if the value is nil, or adds to its number.
type StoreWrite struct {
	Key   string     `json:"key"`
	Value StoreValue `json:"value"`
	Add   bool       `json:"add,omitempty"`
}

// Check returns an error if the store cannot hold the key or the value.
func (w StoreWrite) Check() error {
	knownKind := slices.Contains([]StoreValueKind{"", NumberValue, TextValue, BoolValue}, w.Value.Kind)
	switch {
	case w.Key == "" || len(w.Key) > maxStoreKey:
		return Errorf(BadValue, "a key in purser.store must have from 1 to %d bytes", maxStoreKey)
	case !(math.Abs(w.Value.Number) <= maxStoreNumber):
		return Errorf(BadValue, "the store takes numbers up to %g, not %g", maxStoreNumber, w.Value.Number)
	case !knownKind || w.Add && w.Value.Kind != NumberValue:
		return Errorf(BadValue, "purser.store holds only numbers, strings and booleans, and can add only numbers")
	}
	if err := CheckText(w.Key); err != nil {
		return err
	}
	return checkUTF8(w.Key + w.Value.Text)
}

// ApplyTo returns the value that a key has after the write, given the one that it had before.
func (w StoreWrite) ApplyTo(old StoreValue) StoreValue {
	if w.Add {
		return StoreValue{Kind: NumberValue, Number: old.Number + w.Value.Number}
	}
	return w.Value
}

// checkUTF8 refuses text that is too long, or that the log's JSON would not preserve.
func checkUTF8(text string) error {
	if len(text) > maxStoreKey+maxText || !utf8.ValidString(text) {
		return fmt.Errorf("a string in purser.store must be UTF-8, and at most %d bytes long", maxText)
	}
	return nil
}
