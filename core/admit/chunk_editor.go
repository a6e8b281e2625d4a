package admit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"purser/core/admit/hooks"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/lua"
)

// setChunk applies a hook's assignment to a field of a chunk. It leaves the request as it was written if the chunk has
// that value already.
func (e *jobEditor) setChunk(c *candidate, q lua.Query) error {
	spec := &c.spec
	editor, err := e.rules(spec.Queue).EditChunk(spec.Explicit, spec.Resources, &spec.Request, q.Chunk)
	if err != nil {
		return err
	}
	if same, err := e.chunkHas(&spec.Request.Chunks[q.Chunk], q); same || err != nil {
		return err
	}
	switch q.Kind {
	case lua.SetChunkCount:
		editor.SetCount(int64(q.Value.Number))
	case lua.SetChunkProperties:
		err = editor.SetLabels(q.Words)
	default:
		value, _ := e.chunkValue(q) // chunkHas has parsed it.
		err = editor.Set(value)
	}
	if err != nil {
		return err
	}
	spec.Explicit = editor.List()
	c.hookAssigned = append(slices.Clip(c.hookAssigned), spec.Explicit.Layout().Name)
	return nil
}

// chunkValue parses the value that a query assigns to a resource of a chunk. It has no text for nil.
func (e *jobEditor) chunkValue(q lua.Query) (resource.Value, error) {
	name := q.Name
	if name == resource.TorqueGPUs {
		name = resource.GPUs
	}
	if name == resource.MemPerCore {
		return resource.Value{}, fmt.Errorf("%s is for the whole job; set it in job.resources, or set chunk.mem", name)
	}
	if q.Value.Kind == "" {
		return resource.Value{Name: name}, nil
	}
	return hooks.ResourceValue(e.State.Catalog, name, q.Value)
}

// chunkHas reports whether a chunk has the value that a query assigns. It fails if that value is not valid.
func (e *jobEditor) chunkHas(chunk *resource.Chunk, q lua.Query) (bool, error) {
	switch q.Kind {
	case lua.SetChunkCount:
		count := q.Value.Number
		if q.Value.Kind != model.NumberValue || count != math.Trunc(count) || count < 1 || count > math.MaxInt32 {
			return false, fmt.Errorf("chunk.count takes a whole number from 1, not %q", cmp.Or(q.Value.String(), "nil"))
		}
		return chunk.Count == int64(count), nil
	case lua.SetChunkProperties:
		asSet := func(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
		return slices.Equal(asSet(chunk.Labels), asSet(q.Words)), nil
	}
	wanted, err := e.chunkValue(q)
	if err != nil {
		return false, err
	}
	if e.State.Catalog.Definition(wanted.Name).CountedOnNodes() {
		return chunk.Each.Get(wanted.Name) == wanted.Amount, nil
	}
	return e.State.Catalog.ValuesOf(chunk).Get(wanted.Name).Text == wanted.Text, nil
}

// checkChunkAssigned refuses an assignment of properties that another part of the request overrides, because that must
// not fail silently.
func (e *jobEditor) checkChunkAssigned(c *candidate, q lua.Query) error {
	chunks := c.spec.Request.Chunks
	if q.Kind != lua.SetChunkProperties || q.Chunk >= len(chunks) {
		return nil
	}
	for _, label := range chunks[q.Chunk].Labels {
		if !slices.Contains(q.Words, label) {
			return fmt.Errorf("chunk.properties must keep %s, which a default or a resource of the whole job asks for",
				label)
		}
	}
	return nil
}
