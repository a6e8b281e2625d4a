package resource

import "slices"

// List holds one value per name, in the order given. It is never changed in place.
type List []Value

// Get returns the value with a name, or the zero Value if there is none.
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

// Without returns the list without the value that has a name.
func (l List) Without(name string) List {
	var rest List
	for _, value := range l {
		if value.Name != name {
			rest = append(rest, value)
		}
	}
	return rest
}

// Bounded returns the list without the values that are Unbounded.
func (l List) Bounded() List {
	if !slices.ContainsFunc(l, Value.Unbounded) {
		return l
	}
	return slices.DeleteFunc(slices.Clone(l), Value.Unbounded)
}
