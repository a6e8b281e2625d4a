package api

import "purser/core/model"

// StoreWrite sets a key of the hooks' store, removes it if the value is empty, or adds to its number.
type StoreWrite struct {
	Key   string     `json:"key"`
	Value StoreValue `json:"value"`
	Add   bool       `json:"add,omitempty"`
}

// StoreValue is a value in the hooks' store: a number, a string or a boolean. With no kind it is Lua's nil.
type StoreValue struct {
	Kind model.StoreValueKind `json:"kind,omitempty"`
	// Number holds a number, or 1 for the boolean true.
	Number float64 `json:"number,omitempty"`
	Text   string  `json:"text,omitempty"`
}

func (v StoreValue) String() string { return model.StoreValue(v).String() }

// NewStoreWrites converts the model's writes.
func NewStoreWrites(writes []model.StoreWrite) []StoreWrite {
	return convertAll(writes, func(w model.StoreWrite) StoreWrite {
		return StoreWrite{Key: w.Key, Value: StoreValue(w.Value), Add: w.Add}
	})
}

// ModelStoreWrites converts writes to the model's.
func ModelStoreWrites(writes []StoreWrite) []model.StoreWrite {
	return convertAll(writes, StoreWrite.Model)
}

// Model converts the write to the model's.
func (w StoreWrite) Model() model.StoreWrite {
	return model.StoreWrite{Key: w.Key, Value: model.StoreValue(w.Value), Add: w.Add}
}

// ListStore lists the keys and values of the hooks' store.
func (c *Client) ListStore() ([]StoreWrite, error) {
	return get[[]StoreWrite](c, "hooks/store")
}

// WriteStore writes one key of the hooks' store.
func (c *Client) WriteStore(write StoreWrite) error {
	_, err := post[struct{}](c, "hooks/store", write)
	return err
}
