package supervisor

import (
	"cmp"

	"purser/core/model"
	"purser/core/model/resource"
)

// ranksOf returns the number of lines that one piece of a chunk has in the node file.
func ranksOf(chunk resource.Chunk) int64 { return cmp.Or(chunk.Ranks, chunk.Each.Cores) }

// chunkOf returns the chunk of the request that a line of the node file belongs to. For a line of another node, it
// returns this node's first chunk.
func (j *job) chunkOf(rank int) resource.Chunk {
	chunks := j.Spec.Request.Chunks
	if len(chunks) == 1 {
		return chunks[0]
	}
	line := int64(rank)
	for _, part := range j.NodeResources[:j.Index] {
		line -= part.Ranks
	}
	here := j.OwnResources().Chunks
	if len(here) == 0 {
		return chunks[unnamedChunk(chunks, j.NodeResources, j.Index)]
	}
	for _, pieces := range here {
		line -= pieces.Count * ranksOf(chunks[pieces.Chunk])
		if line < 0 {
			return chunks[pieces.Chunk]
		}
	}
	return chunks[here[0].Chunk]
}

// unnamedChunk returns the index of the chunk of a part that is a single piece, which such a part does not name.
// These parts take, in order, the first piece of their size that no other part has.
func unnamedChunk(chunks []resource.Chunk, parts []model.NodeResources, index int) int {
	taken := make([]int64, len(chunks))
	for _, part := range parts {
		for _, copies := range part.Chunks {
			taken[copies.Chunk] += copies.Count
		}
	}
	take := func(part model.NodeResources) int {
		for i, chunk := range chunks {
			if taken[i] < chunk.Count && chunk.Each.Equal(part.Amounts) && ranksOf(chunk) == part.Ranks {
				taken[i]++
				return i
			}
		}
		return 0
	}
	for _, part := range parts[:index] {
		if len(part.Chunks) == 0 {
			take(part)
		}
	}
	return take(parts[index])
}
