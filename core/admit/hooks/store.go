package hooks

import (
	"fmt"
	"slices"

	"purser/core/model"
	"purser/core/state"
)

func indexOf(entries []model.StoreWrite, key string) int {
	return slices.IndexFunc(entries, func(w model.StoreWrite) bool { return w.Key == key })
}

// read returns the value of a key in the hooks' store, with the transaction's own writes applied, and records the read.
// Like Write, it leaves earlier copies of Txn as they were.
func (c *Context) read(key string) (model.StoreValue, error) {
	value := c.State.Store.Get(key)
	if err := (model.StoreWrite{Key: key}).Check(); err != nil {
		return value, err
	}
	if len(c.Txn.Reads) < maxKeys && indexOf(c.Txn.Reads, key) < 0 {
		c.Txn.Reads = append(slices.Clip(c.Txn.Reads), model.StoreWrite{Key: key, Value: value})
	}
	if i := indexOf(c.Txn.Writes, key); i >= 0 {
		value = c.Txn.Writes[i].ApplyTo(value)
	}
	return value, nil
}

// Write adds a write to the transaction, and returns the key's new value. Writes to one key are merged.
func (c *Context) Write(w model.StoreWrite) (model.StoreValue, error) {
	old, err := c.read(w.Key)
	if err != nil {
		return old, err
	}
	if err := w.Check(); err != nil {
		return old, err
	}
	if w.Add && old.Kind != "" && old.Kind != model.NumberValue {
		return old, fmt.Errorf("cannot add to %s, because it holds a %s and not a number", w.Key, old.Kind)
	}
	if i := indexOf(c.Txn.Writes, w.Key); i >= 0 {
		earlier := c.Txn.Writes[i]
		c.Txn.Writes = slices.Clone(c.Txn.Writes)
		c.Txn.Writes[i] = model.StoreWrite{Key: w.Key, Value: w.ApplyTo(earlier.Value), Add: w.Add && earlier.Add}
		return w.ApplyTo(old), nil
	}
	c.Txn.Writes = append(slices.Clip(c.Txn.Writes), w)
	if len(c.Txn.Writes) > maxKeys {
		return old, fmt.Errorf("one call of a hook may write at most %d keys of purser.store", maxKeys)
	}
	return w.ApplyTo(old), nil
}

// WithoutTracking returns the transaction without its reads, for a hook that cannot be run again if what it read has
// changed. Additions to a key still add up with those of other commands.
func (c *Context) WithoutTracking() state.Txn { return state.Txn{Writes: c.Txn.Writes} }
