package model

import (
	"crypto/sha256"
	"encoding/hex"
)

// Hash is the SHA-256 of some bytes, in hexadecimal.
type Hash string

// HashOf returns the hash of data.
func HashOf(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// Blobs are scripts and environments, which jobs share by hash.
type Blobs map[Hash][]byte

// Add stores data and returns its hash.
func (b Blobs) Add(data []byte) Hash {
	hash := HashOf(data)
	b[hash] = data
	return hash
}
