package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/model"
	"purser/core/model/resource"
)

// These are the limits on how many nodes may be added at once, and on the cores of one simulated node.
const (
	maxNodes = 100_000
	MaxCores = 1 << 24
)

// NewSite returns a cluster that has no nodes, and a plain queue for each queue that the workload names.
func NewSite(w *Workload) Site {
	site := Site{Server: model.Server{Name: "head", Scheduling: true, DefaultQueue: "batch"}}
	names := []string{"batch"}
	for i := range w.Jobs {
		if name := w.Jobs[i].Queue; name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		site.Queues = append(site.Queues, model.Queue{Name: name, Enabled: true, Started: true})
	}
	return site
}

// AddNodes adds the nodes that text describes. It has a count or names, and then the resources and properties of
// each node, as in 4:ncpus=32:mem=128gb:fast. A first field of like=NODE copies that node from models.
func (s *Site) AddNodes(text string, models []model.Node) error {
	first, rest, _ := strings.Cut(text, ":")
	names, err := s.newNames(first)
	if err != nil {
		return err
	}
	var node model.Node
	fields := strings.FieldsFunc(rest, func(r rune) bool { return r == ':' })
	for i, field := range fields {
		if name, isLike := strings.CutPrefix(field, "like="); isLike && i == 0 {
			node, err = copyOf(name, models)
		} else {
			err = s.setNodeField(&node, field)
		}
		if err != nil {
			return err
		}
	}
	if cores := node.Capacity().Cores; cores < 1 || cores > MaxCores {
		return fmt.Errorf("give ncpus, from 1 to %d, or like=NODE, as in 4:ncpus=32:mem=128gb", MaxCores)
	}
	s.Nodes = slices.Clip(s.Nodes)
	for _, name := range names {
		node.Name = name
		s.Nodes = append(s.Nodes, node)
	}
	return nil
}

// newNames returns names for new nodes. text is a count, or a list of names and ranges. No name may be in use.
func (s *Site) newNames(text string) ([]string, error) {
	taken := map[string]bool{}
	for i := range s.Nodes {
		taken[s.Nodes[i].Name] = true
	}
	names, err := expandCountOrNames(text, taken)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, errors.New("it must begin with a count of one or more, or with names such as gpu[01-04]")
	}
	for _, name := range names {
		if taken[name] || !resource.ValidLabel(name) {
			return nil, fmt.Errorf("%q is not a count or a valid host name, or another node already has that name",
				name)
		}
		taken[name] = true
	}
	return names, nil
}

// expandCountOrNames expands a list of names. For a count, it makes up that many names that are not taken.
func expandCountOrNames(text string, taken map[string]bool) ([]string, error) {
	count, err := strconv.Atoi(text)
	if err != nil {
		return model.ExpandNames(strings.ToLower(text))
	}
	if count > maxNodes {
		return nil, fmt.Errorf("%d nodes are more than the limit of %d", count, maxNodes)
	}
	var names []string
	for n := 1; len(names) < count; n++ {
		if name := fmt.Sprintf("new%03d", n); !taken[name] {
			names = append(names, name)
		}
	}
	return names, nil
}

// copyOf returns a nameless node with the hardware and settings of the named one in models.
func copyOf(name string, models []model.Node) (model.Node, error) {
	i := slices.IndexFunc(models, func(n model.Node) bool { return model.SameHost(n.Name, name) })
	if i < 0 {
		return model.Node{}, fmt.Errorf("there is no node %q", name)
	}
	like := models[i]
	return model.Node{
		Properties: like.Properties,
		Queue:      like.Queue,
		Sharing:    like.Sharing,
		Available:  like.Available,
		Hardware:   like.Hardware,
	}, nil
}

// setNodeField gives a node one property or RESOURCE=VALUE.
func (s *Site) setNodeField(node *model.Node, field string) error {
	name, text, hasValue := strings.Cut(field, "=")
	switch {
	case !resource.ValidLabel(name) || name == "like":
		return fmt.Errorf("%q is not a property or RESOURCE=VALUE; like=NODE comes first", field)
	case !hasValue:
		node.Properties = append(slices.Clip(node.Properties), name)
		return nil
	case name == "ppn" || name == "np":
		name = resource.Cores
	case name == resource.TorqueGPUs:
		name = resource.GPUs
	}
	value, err := s.Catalog.Parse(name, text)
	if err != nil {
		return err
	}
	if !s.Catalog.Definition(name).OnNodes() {
		return fmt.Errorf("%s is not a resource of nodes", name)
	}
	node.Available = node.Available.With(value)
	return nil
}

// RemoveNodes removes the nodes in a list of names, ranges and :PROPERTY items.
func (s *Site) RemoveNodes(list string) error {
	chosen, err := model.ChooseNodes(s.Nodes, func(n *model.Node) *model.Node { return n }, list)
	if err != nil {
		return err
	}
	gone := map[string]bool{}
	for _, node := range chosen {
		gone[node.Name] = true
	}
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(n model.Node) bool { return gone[n.Name] })
	return nil
}

// DescribeNodes lists the most common kinds of node with their counts, in the form that AddNodes reads.
func DescribeNodes(nodes []model.Node) string {
	const most = 6
	counts := map[string]int{}
	for i := range nodes {
		var kind []string
		for _, value := range (resource.Catalog{}).Amounts(nodes[i].Capacity()) {
			kind = append(kind, value.String())
		}
		counts[strings.Join(append(kind, nodes[i].Properties...), ":")]++
	}
	mostCommonFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
	kinds := slices.SortedFunc(maps.Keys(counts), mostCommonFirst)
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d:%s", counts[kind], kind)
	}
	if len(kinds) > most {
		kinds = append(kinds[:most], "and "+model.Plural(len(kinds)-most, "more kind"))
	}
	return strings.Join(kinds, ", ")
}

// Site is the cluster on which a workload is replayed.
type Site struct {
	Server  model.Server
	Catalog resource.Catalog
	Queues  []model.Queue
	Nodes   []model.Node
	Down    map[string]bool

	Reservations []model.Reservation
	// Store is the contents of the hooks' key-value store.
	Store []model.StoreWrite
	// Usage is the fair share usage so far, including that of the jobs which are running.
	Usage []api.ImportedUsage
	// Groups returns a user's groups, and may be nil. A user is also in each group that one of their jobs has.
	Groups func(user string) []string
}
