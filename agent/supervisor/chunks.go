package supervisor

import (
	"cmp"

	"purser/core/model"
	"purser/core/resource"
)

// ranksOf is the number of lines that one piece of a chunk has in the node file.
func ranksOf(chunk resource.Chunk) int64 { return cmp.Or(chunk.Ranks, chunk.Each.Cores) }

// chunkOf finds the chunk behind a line of the node file. For a line of another node, it gives this node's first.
func (j *job) chunkOf(rank int) resource.Chunk {
	chunks := j.Spec.Request.Chunks
	if len(chunks) == 1 {
		return chunks[0]
	}
	line := int64(rank)
	for _, share := range j.Shares[:j.Index] {
		line -= share.Ranks
	}
	here := j.Share().Pieces
	if len(here) == 0 {
		return chunks[loneChunk(chunks, j.Shares, j.Index)]
	}
	for _, pieces := range here {
		line -= pieces.Count * ranksOf(chunks[pieces.Chunk])
		if line < 0 {
			return chunks[pieces.Chunk]
		}
	}
	return chunks[here[0].Chunk]
}

// loneChunk finds the chunk of a share that is a single piece, which the share does not name.
// Such shares take, in order, the first piece of their size that no other share has.
func loneChunk(chunks []resource.Chunk, shares []model.Share, index int) int {
	taken := make([]int64, len(chunks))
	for _, share := range shares {
		for _, pieces := range share.Pieces {
			taken[pieces.Chunk] += pieces.Count
		}
	}
	take := func(share model.Share) int {
		for i, chunk := range chunks {
			if taken[i] < chunk.Count && chunk.Each.Equal(share.Amounts) && ranksOf(chunk) == share.Ranks {
				taken[i]++
				return i
			}
		}
		return 0
	}
	for _, share := range shares[:index] {
		if len(share.Pieces) == 0 {
			take(share)
		}
	}
	return take(shares[index])
}
