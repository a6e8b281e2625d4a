package resource

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Type is the kind of value that a resource takes.
type Type string

// The types of OpenPBS, and times.
const (
	Long        Type = "long"
	Float       Type = "float"
	Size        Type = "size"
	Duration    Type = "duration"
	Boolean     Type = "boolean"
	String      Type = "string"
	StringArray Type = "string_array"
)

// floatScale keeps floats as integer thousandths, so that totals never drift.
const floatScale = 1000

var (
	longPattern  = pattern(`^\d{1,20}$`)
	floatPattern = pattern(`^` + decimal + `$`)
)

// Numeric tells whether values of the type can be compared and counted.
func (t Type) Numeric() bool { return t == Long || t == Float || t == Size || t == Duration }

// PricedUnit returns the amount that a rate is for: a gigabyte of a size, and one of anything else.
func (t Type) PricedUnit() int64 {
	switch t {
	case Size:
		return 1 << 30
	case Float:
		return floatScale
	}
	return 1
}

// Format shows an amount of a numeric type.
func (t Type) Format(amount int64) string {
	switch t {
	case Size:
		return FormatSize(amount)
	case Duration:
		return FormatDuration(amount)
	case Float:
		return strconv.FormatFloat(float64(amount)/floatScale, 'f', -1, 64)
	default:
		return strconv.FormatInt(amount, 10)
	}
}

// Value is a named, typed resource value.
type Value struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
	// Amount is a count, bytes, seconds, thousandths for a float, or 1 for true.
	Amount int64  `json:"amount,omitempty"`
	Text   string `json:"text"`
}

// Number makes a value of a numeric type.
func Number(name string, t Type, amount int64) Value {
	return Value{Name: name, Type: t, Amount: amount, Text: t.Format(amount)}
}

// Parse reads text as a value of type t.
func (t Type) Parse(name, text string) (Value, error) {
	value := Value{Name: name, Type: t, Text: text}
	var err error
	switch t {
	case Size:
		value.Amount, value.Text, err = parseSize(text)
	case Duration:
		value.Amount, err = ParseDuration(text)
		value.Text = FormatDuration(value.Amount)
	case Long, Float:
		value.Amount, err = t.parseNumber(text)
		value.Text = t.Format(value.Amount)
	case Boolean:
		var truth bool
		truth, err = ParseBool(text)
		if truth {
			value.Amount = 1
		}
		value.Text = FormatBool(truth)
	case String, StringArray:
		if text == "" || strings.ContainsFunc(text, unicode.IsControl) {
			err = fmt.Errorf("%q is empty or contains a control character", text)
		}
	}
	if err != nil {
		return Value{}, &Error{BadValue, name, err.Error()}
	}
	return value, nil
}

func (t Type) parseNumber(text string) (int64, error) {
	form := longPattern
	scale := int64(1)
	wanted := "a whole number"
	if t == Float {
		form = floatPattern
		scale = floatScale
		wanted = "a number"
	}
	if !form().MatchString(text) {
		return 0, fmt.Errorf("%q is not %s of zero or more", text, wanted)
	}
	amount, ok := weightedSum([]string{text}, []int64{scale})
	if !ok {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return amount, nil
}

// SatisfiedBy tells whether an offered value, which may be unset, meets this requested one.
func (v Value) SatisfiedBy(offer Value) bool {
	switch v.Type {
	case Boolean:
		return v.Amount == offer.Amount
	case String:
		return v.Text == offer.Text
	case StringArray:
		offered := strings.Split(offer.Text, ",")
		for item := range strings.SplitSeq(v.Text, ",") {
			if !slices.Contains(offered, item) {
				return false
			}
		}
		return true
	default:
		return v.Amount <= offer.Amount
	}
}

// Float returns the number that a value of type Float holds.
func (v Value) Float() float64 { return float64(v.Amount) / floatScale }

func (v Value) String() string { return v.Name + "=" + v.Text }

// Unbounded tells whether a value is a limit of zero, such as mem=0, which means no limit.
func (v Value) Unbounded() bool {
	switch v.Name {
	case Walltime, CPUTime, ProcessCPUTime, Mem, MemPerCore, VMem, ProcessVMem, FileSize:
		return v.Amount == 0
	}
	return false
}
