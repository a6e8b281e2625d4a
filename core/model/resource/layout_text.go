package resource

import (
	"slices"
	"strings"
)

// hasChunkText tells whether a resource spells out its chunks, as in 2:ncpus=4+1:ngpus=1.
func hasChunkText(name string) bool { return name == Nodes || name == Select }

// canonicalName maps another way of asking for a resource, such as ppn or gpus, to the resource itself.
func canonicalName(name string) string {
	name = strings.ToLower(name)
	switch name {
	case "ppn":
		return Cores
	case TorqueGPUs:
		return GPUs
	case MemPerCore:
		return Mem
	case Vnode:
		return Host
	}
	return name
}

// fieldResource returns the canonical name of the resource that one field of a layout gives. It is empty for a
// count, and for a bare word in nodes=, which is a host or a property.
func fieldResource(layout, field string) string {
	key, _, hasValue := strings.Cut(field, "=")
	if !hasValue && (layout == Nodes || longPattern().MatchString(key)) {
		return ""
	}
	return canonicalName(key)
}

// partSpecifies tells whether one part of a layout, between plus signs, has a value for a resource. A memory of zero
// counts as none. In nodes=, ppn gives the ranks as well as the cores, and a word in place of the count gives the
// host.
func partSpecifies(layout, part, name string) bool {
	name = canonicalName(name)
	first, _, _ := strings.Cut(part, ":")
	if name == Host && layout == Nodes && ValidLabel(first) && !longPattern().MatchString(first) {
		return true
	}
	for field := range strings.SplitSeq(part, ":") {
		if name == Ranks && layout == Nodes && strings.HasPrefix(field, "ppn=") {
			return true
		}
		if fieldResource(layout, field) != name {
			continue
		}
		if name != Mem {
			return true
		}
		_, text, _ := strings.Cut(field, "=")
		if bytes, err := ParseSize(text); err != nil || bytes > 0 {
			return true
		}
	}
	return false
}

// partWithout takes a resource out of one part of a layout.
func partWithout(layout, part, name string) string {
	fields := slices.DeleteFunc(strings.Split(part, ":"), func(field string) bool {
		return fieldResource(layout, field) == canonicalName(name)
	})
	if len(fields) == 0 {
		return "1"
	}
	return strings.Join(fields, ":")
}

// Specifies tells whether a value is the named resource, is another way to ask for it, or has it in one of its chunks.
func (v Value) Specifies(name string) bool {
	if !hasChunkText(v.Name) || v.Name == name {
		return canonicalName(v.Name) == canonicalName(name)
	}
	for part := range strings.SplitSeq(v.Text, "+") {
		if partSpecifies(v.Name, part, name) {
			return true
		}
	}
	return false
}

// allChunksSpecify tells whether a value is nodes= or select=, and has a resource in every chunk.
func (v Value) allChunksSpecify(name string) bool {
	lacks := func(part string) bool { return !partSpecifies(v.Name, part, name) }
	return hasChunkText(v.Name) && !slices.ContainsFunc(strings.Split(v.Text, "+"), lacks)
}

// chunksWithout takes a resource out of every chunk of nodes= or select=. Any other value stays as it is.
func (v Value) chunksWithout(name string) Value {
	if !hasChunkText(v.Name) {
		return v
	}
	parts := strings.Split(v.Text, "+")
	for i, part := range parts {
		parts[i] = partWithout(v.Name, part, name)
	}
	v.Text = strings.Join(parts, "+")
	return v
}

// chunksWith adds a value to each chunk of nodes= or select= that has none.
func (v Value) chunksWith(value Value) Value {
	parts := strings.Split(v.Text, "+")
	for i, part := range parts {
		if !partSpecifies(v.Name, part, value.Name) {
			parts[i] = partWithout(v.Name, part, value.Name) + ":" + value.String()
		}
	}
	v.Text = strings.Join(parts, "+")
	return v
}

// Layout returns the value that gives a job's chunks, or the zero Value if there is none.
func (l List) Layout() Value {
	for _, value := range l {
		if IsLayout(value.Name) {
			return value
		}
	}
	return Value{}
}

// hasCoreCount tells whether a list says how many cores a job has.
func (l List) hasCoreCount() bool {
	return slices.ContainsFunc(l, func(v Value) bool { return DecidesCores(v.Name) })
}

// specifiesJobWide tells whether a list has a resource, or another way to ask for it, outside its chunks.
func (l List) specifiesJobWide(name string) bool {
	name = canonicalName(name)
	return slices.ContainsFunc(l, func(v Value) bool { return canonicalName(v.Name) == name && !v.Unbounded() })
}
