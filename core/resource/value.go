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

// Numeric types can be compared and counted.
func (t Type) Numeric() bool { return t == Long || t == Float || t == Size || t == Duration }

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
		if truth, err = ParseBool(text); truth {
			value.Amount = 1
		}
		value.Text = FormatBool(truth)
	case String, StringArray:
		if text == "" || strings.ContainsFunc(text, unicode.IsControl) {
			err = fmt.Errorf("%q is empty or holds a control character", text)
		}
	}
	if err != nil {
		return Value{}, &Error{BadValue, name, err.Error()}
	}
	return value, nil
}

func (t Type) parseNumber(text string) (int64, error) {
	form, scale, wanted := longPattern, int64(1), "a whole number"
	if t == Float {
		form, scale, wanted = floatPattern, floatScale, "a number"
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

// SatisfiedBy tells whether an offered value, which may be unset, meets this one.
func (v Value) SatisfiedBy(offer Value) bool {
	switch v.Type {
	case Boolean:
		return v.Amount == offer.Amount
	case String:
		return v.Text == offer.Text
	case StringArray:
		offered := strings.Split(offer.Text, ",")
		return !slices.ContainsFunc(strings.Split(v.Text, ","), func(item string) bool { return !slices.Contains(offered, item) })
	default:
		return v.Amount <= offer.Amount
	}
}

// Float is the value of a float.
func (v Value) Float() float64 { return float64(v.Amount) / floatScale }

func (v Value) String() string { return v.Name + "=" + v.Text }

// List holds one value per name, in the order given. It is never changed in place.
type List []Value

// Get returns the zero Value for an absent name.
func (l List) Get(name string) Value {
	for _, value := range l {
		if value.Name == name {
			return value
		}
	}
	return Value{}
}

// Names lists the names that are set.
func (l List) Names() []string {
	names := make([]string, len(l))
	for i, value := range l {
		names[i] = value.Name
	}
	return names
}

// Has tells whether the name is set.
func (l List) Has(name string) bool { return l.Get(name).Name != "" }

// With returns the list with a value added or replaced.
func (l List) With(value Value) List {
	i := slices.IndexFunc(l, func(old Value) bool { return old.Name == value.Name })
	if i < 0 {
		return append(slices.Clip(l), value)
	}
	return slices.Concat(l[:i], List{value}, l[i+1:])
}

// Without returns the list less one name.
func (l List) Without(name string) List {
	var rest List
	for _, value := range l {
		if value.Name != name {
			rest = append(rest, value)
		}
	}
	return rest
}

// Unbounded is true of a bound of zero, such as mem=0, which bounds nothing.
func (v Value) Unbounded() bool {
	return v.Amount == 0 && slices.Contains([]string{Walltime, CPUTime, ProcessCPUTime, Mem, MemPerCore, VMem, ProcessVMem, FileSize}, v.Name)
}

// Bounded returns the list less what is Unbounded.
func (l List) Bounded() List {
	if !slices.ContainsFunc(l, Value.Unbounded) {
		return l
	}
	return slices.DeleteFunc(slices.Clone(l), Value.Unbounded)
}

// Problem classifies an Error.
type Problem int

// What can be wrong with a resource.
const (
	UnknownName Problem = iota
	BadValue
	BadSyntax
	TwoLayouts
	NotInChunk
)

// Error names the resource that could not be read.
type Error struct {
	Problem  Problem
	Resource string
	Detail   string
}

func (e *Error) Error() string { return e.Resource + ": " + e.Detail }

func errorf(problem Problem, name, format string, args ...any) error {
	return &Error{problem, name, fmt.Sprintf(format, args...)}
}
