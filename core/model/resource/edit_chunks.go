package resource

import (
	"slices"
	"strconv"
	"strings"
)

// ChunkEditor changes one chunk of a job, by rewriting the job's nodes= or select=. The other chunks, and the other
// values of that chunk, stay as they are.
type ChunkEditor struct {
	rules Rules
	// list is the job's resources without its layout.
	list List
	// syntax is Nodes or Select. parts has the fields of each of chunks, in that syntax.
	syntax string
	parts  [][]string
	chunks []Chunk
	index  int
}

// EditChunk returns an editor for the chunk at an index of a job's request. given is what was asked for, and completed
// is that with the defaults.
func (r Rules) EditChunk(given, completed List, request *Request, index int) (*ChunkEditor, error) {
	layout := given.Layout()
	if layout.Name == "" {
		layout = completed.Layout()
	}
	if index < 0 || index >= len(request.Chunks) {
		return nil, errorf(BadValue, Select, "the job has no chunk %d", index+1)
	}
	e := &ChunkEditor{rules: r, list: given.Without(layout.Name), chunks: request.Chunks, index: index}
	e.syntax = layout.Name
	switch {
	case layout.Name == WholeNodes:
		return nil, errorf(BadValue, WholeNodes, "the job takes whole nodes, so its chunks cannot be changed")
	case layout.Name == Procs:
		e.syntax = Select
		layout.Text = strconv.FormatInt(request.Pieces(), 10)
	case layout.Name == "" && r.PreferSelect:
		e.syntax = Select
		layout.Text = "1"
	case layout.Name == "":
		e.syntax = Nodes
		layout.Text = "1"
	}
	e.splitParts(layout.Text)
	if len(e.parts) != len(e.chunks) {
		return nil, errorf(BadValue, e.syntax, "its parts do not match the job's chunks; set it as a whole")
	}
	if !hasChunkText(layout.Name) || completed.Has(Cores) && !layout.Specifies(Cores) {
		e.moveIntoChunks(Cores)
	}
	return e, nil
}

// splitParts gives each chunk its own part of a layout's text. One part can make several chunks, for example when a
// job-wide count does not divide evenly.
func (e *ChunkEditor) splitParts(text string) {
	for part := range strings.SplitSeq(text, "+") {
		fields := strings.Split(part, ":")
		whole, hasCount := countOf(fields)
		for left := whole; left > 0 && len(e.parts) < len(e.chunks); {
			count := e.chunks[len(e.parts)].Count
			own := slices.Clone(fields)
			if hasCount {
				own[0] = strconv.FormatInt(count, 10)
			}
			e.parts = append(e.parts, own)
			left -= count
		}
	}
}

// countOf returns the count that begins a part's fields, or 1 if they have none.
func countOf(fields []string) (count int64, found bool) {
	count, err := strconv.ParseInt(fields[0], 10, 64)
	if err != nil {
		return 1, false
	}
	return count, true
}

// List returns the job's resources with the changes so far.
func (e *ChunkEditor) List() List {
	texts := make([]string, len(e.parts))
	for i, fields := range e.parts {
		texts[i] = strings.Join(fields, ":")
		if len(fields) == 0 {
			texts[i] = "1"
		}
	}
	return e.list.With(Value{Name: e.syntax, Type: String, Text: strings.Join(texts, "+")})
}

// SetCount sets how many pieces the chunk has.
func (e *ChunkEditor) SetCount(count int64) {
	e.moveTotalsIntoChunks()
	fields := e.parts[e.index]
	if len(fields) > 0 {
		if _, hasCount := countOf(fields); hasCount {
			fields = fields[1:]
		}
	}
	e.parts[e.index] = slices.Insert(fields, 0, strconv.FormatInt(count, 10))
}

// Set sets a resource of the chunk. A value with no text unsets it.
func (e *ChunkEditor) Set(value Value) error {
	if value.Text != "" {
		if !e.rules.Catalog.addToChunk(&Chunk{}, value) {
			return errorf(NotInChunk, value.Name, "it is for the whole job; set it in job.resources")
		}
		if err := e.rules.Catalog.CheckInChunk(value); err != nil {
			return err
		}
	}
	value.Name = e.rules.Catalog.Definition(canonicalName(value.Name)).Name
	if value.Name == Cores {
		e.moveTotalsIntoChunks()
	}
	if e.rules.Catalog.Definition(value.Name).CountedOnNodes() {
		e.moveIntoChunks(value.Name)
	}
	e.setField(e.index, value.Name, value.Text)
	return nil
}

// SetLabels sets the properties and host names that the chunk's node must have.
func (e *ChunkEditor) SetLabels(labels []string) error {
	old := e.chunks[e.index].Labels
	fields := slices.DeleteFunc(e.parts[e.index], func(field string) bool {
		label := e.labelOf(field)
		return slices.Contains(old, label) && !slices.Contains(labels, label)
	})
	if len(fields) == 0 {
		fields = slices.Insert(fields, 0, "1")
	}
	for _, label := range labels {
		switch {
		case slices.Contains(old, label):
		case !ValidLabel(label):
			return errorf(BadValue, e.syntax, "%q cannot be the name of a property", label)
		case e.syntax == Nodes:
			fields = append(fields, label)
		default:
			fields = append(fields, Feature+"="+label)
		}
	}
	e.parts[e.index] = fields
	return nil
}

// labelOf returns the property or host that a field asks for. The text is of no use for any other field.
func (e *ChunkEditor) labelOf(field string) string {
	key, text, hasValue := strings.Cut(field, "=")
	if !hasValue && e.syntax == Nodes {
		return key
	}
	if slices.Contains([]string{Host, Feature, Arch, OpSys}, canonicalName(key)) {
		return text
	}
	return ""
}

// moveTotalsIntoChunks moves every job-wide total into the chunks, so that a new size of one chunk does not divide
// the totals anew.
func (e *ChunkEditor) moveTotalsIntoChunks() {
	for _, value := range e.list.Bounded() {
		d := e.rules.Catalog.Definition(value.Name)
		if value.Name == TorqueGPUs {
			d = e.rules.Catalog.Definition(GPUs)
		}
		if d.CountedOnNodes() && value.Name != MemPerCore {
			e.moveIntoChunks(d.Name)
		}
	}
}

// moveIntoChunks writes each chunk's share of a resource into its part, and removes the job-wide value.
func (e *ChunkEditor) moveIntoChunks(name string) {
	e.list = slices.DeleteFunc(slices.Clone(e.list), func(v Value) bool {
		return canonicalName(v.Name) == canonicalName(name)
	})
	kind := e.rules.Catalog.Definition(name).Type
	for i, chunk := range e.chunks {
		if amount := chunk.Each.Get(name); amount > 0 {
			e.setField(i, name, kind.Format(amount))
		}
	}
}

// setField gives a resource a value in one part, or removes it if the text is empty.
func (e *ChunkEditor) setField(part int, name, text string) {
	isField := func(field string) bool { return fieldResource(e.syntax, field) == canonicalName(name) }
	fields := e.parts[part]
	position := slices.IndexFunc(fields, isField)
	fields = slices.DeleteFunc(fields, isField)
	if position < 0 {
		position = len(fields)
	}
	if e.syntax == Nodes && name == Cores {
		name = "ppn"
	}
	if e.syntax == Nodes && name == GPUs {
		name = TorqueGPUs
	}
	if text != "" {
		fields = slices.Insert(fields, position, name+"="+text)
	}
	e.parts[part] = fields
}

// ValuesOf returns all that each piece of a chunk requests.
func (c Catalog) ValuesOf(chunk *Chunk) List {
	values := slices.Concat(chunk.Constraints, c.Amounts(chunk.Each))
	for _, value := range chunk.AsWritten {
		if !c.Definition(value.Name).Counted() && !values.Has(value.Name) {
			values = append(values, value)
		}
	}
	return values
}
