package resource

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// ShownInTorque returns the Resource_List that TORQUE shows for a job with this request and list.
func (r Request) ShownInTorque(list List) List {
	if r.Layout == nil {
		return list
	}
	return list.With(*r.Layout)
}

// ShownInOpenPBS returns the Resource_List that OpenPBS shows. It adds the totals to that of TORQUE, and gives
// every request a select and a place.
func (r Request) ShownInOpenPBS(list List) List {
	list = r.ShownInTorque(list)
	list = list.With(Value{Name: Place, Type: String, Text: r.placeText(list)})
	if !list.Has(Select) {
		list = list.With(Value{Name: Select, Type: String, Text: r.selectText(list)})
	}
	total := r.Total()
	sums := List{Number(Cores, Long, total.Cores), Number(Mem, Size, total.Mem), Number(GPUs, Long, total.GPUs)}
	for _, sum := range sums {
		if sum.Amount > list.Get(sum.Name).Amount {
			list = list.With(sum)
		}
	}
	if !list.Has(Ranks) && list.Get(Select).Specifies(Ranks) {
		list = list.With(Number(Ranks, Long, r.Ranks()))
	}
	return list.With(Number(NodeCount, Long, r.Pieces()))
}

// placeText returns place= as it was given, with whatever the rest of the request adds to it.
func (r Request) placeText(list List) string {
	words := splitAtAny(list.Get(Place).Text, ":")
	has := func(choices ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			return slices.Contains(choices, strings.ToLower(word))
		})
	}
	switch {
	case has("free", "pack", "scatter", "vscatter"):
	case len(words) == 0 && !list.Has(Select) && !list.Has(Nodes) && r.Pieces() == 1 && !r.AllCores:
		words = []string{string(Pack)}
	case len(words) == 0 || r.Arrangement != Free:
		words = slices.Insert(words, 0, string(r.Arrangement))
	}
	if r.Exclusive && !has("excl", "exclhost") {
		words = append(words, "excl")
	}
	return strings.Join(words, ":")
}

// selectText writes the chunks in the form of select=. It leaves out the values that the list has for the whole
// job, apart from cores, memory, GPUs, ranks and threads.
func (r Request) selectText(list List) string {
	hosts := map[string]bool{}
	for part := range strings.SplitSeq(list.Get(Nodes).Text, "+") {
		first, _, _ := strings.Cut(part, ":")
		hosts[first] = true
	}
	parts := make([]string, len(r.Chunks))
	for i, chunk := range r.Chunks {
		fields := []string{strconv.FormatInt(chunk.Count, 10)}
		for _, value := range chunk.shownValues(list, hosts) {
			fields = append(fields, value.String())
		}
		parts[i] = strings.Join(fields, ":")
	}
	return strings.Join(parts, "+")
}

// shownValues returns the fields of one chunk in selectText. hosts has the words that stood in place of a count in
// nodes=.
func (c Chunk) shownValues(list List, hosts map[string]bool) List {
	values := List{Number(Cores, Long, c.Each.Cores)}
	if c.Each.Mem > 0 {
		values = append(values, Number(Mem, Size, c.Each.Mem))
	}
	if c.Each.GPUs > 0 {
		values = append(values, Number(GPUs, Long, c.Each.GPUs))
	}
	for _, value := range slices.Concat(c.Constraints, c.AsWritten) {
		switch {
		case value.Name == Feature:
			for word := range strings.SplitSeq(value.Text, ":") {
				label := Value{Name: Feature, Type: String, Text: word}
				if hosts[word] {
					label.Name = Host
				}
				values = append(values, label)
			}
		case value.Name == Ranks || values.Has(value.Name):
		case value.Name == Threads || c.Each.Get(value.Name) > 0 || value != list.Get(value.Name):
			values = append(values, value)
		}
	}
	// At an OpenPBS site every chunk has threads. There, a chunk of nodes= lacks ranks only if it was given a ppn.
	isPPN := list.Has(Nodes) && c.Ranks == 0 && c.Threads > 0
	if ranks := cmp.Or(c.Ranks, c.Each.Cores); ranks > 1 || isPPN || c.AsWritten.Has(Ranks) {
		values = append(values, Number(Ranks, Long, ranks))
	}
	return values
}
