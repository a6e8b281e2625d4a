package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"purser/core/model"
	"purser/core/resource"
)

// The bounds of simulated nodes.
const (
	maxNodes = 100_000
	MaxCores = 1 << 24
)

// NewSite is a new cluster with a plain queue for each name in a workload, and no nodes.
func NewSite(w *Workload) Site {
	site, names := Site{Server: model.Server{Name: "head", Scheduling: true, DefaultQueue: "batch"}}, []string{"batch"}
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

// AddNodes reads a count or names, and then what each node has, as in 4:ncpus=32:mem=128gb:fast. like=NODE copies one of models.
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
			err = s.describe(&node, field)
		}
		if err != nil {
			return err
		}
	}
	if cores := node.Capacity().Cores; cores < 1 || cores > MaxCores {
		return fmt.Errorf("give ncpus, from 1 to %d, or like=NODE, as in 4:ncpus=32:mem=128gb", MaxCores)
	}
	s.Nodes = slices.Clip(s.Nodes)
	for _, node.Name = range names {
		s.Nodes = append(s.Nodes, node)
	}
	return nil
}

func (s *Site) newNames(text string) (names []string, err error) {
	taken := map[string]bool{}
	for i := range s.Nodes {
		taken[s.Nodes[i].Name] = true
	}
	count, notCount := strconv.Atoi(text)
	if notCount != nil {
		names, err = model.ExpandNames(strings.ToLower(text))
	} else if count > maxNodes {
		return nil, fmt.Errorf("%d nodes are more than the limit of %d", count, maxNodes)
	}
	for n := 1; notCount == nil && len(names) < count; n++ {
		if name := fmt.Sprintf("new%03d", n); !taken[name] {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if taken[name] || !resource.ValidLabel(name) {
			return nil, fmt.Errorf("%q is not a count or a host name, or is that of another node", name)
		}
		taken[name] = true
	}
	if err == nil && len(names) == 0 {
		err = errors.New("it begins with a count of one or more, or with names such as gpu[01-04]")
	}
	return names, err
}

func copyOf(name string, models []model.Node) (model.Node, error) {
	i := slices.IndexFunc(models, func(n model.Node) bool { return model.SameHost(n.Name, name) })
	if i < 0 {
		return model.Node{}, fmt.Errorf("there is no node %q", name)
	}
	like := models[i]
	return model.Node{Properties: like.Properties, Queue: like.Queue, Sharing: like.Sharing, Available: like.Available, Hardware: like.Hardware}, nil
}

func (s *Site) describe(node *model.Node, field string) error {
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
	if err == nil && !s.Catalog.Definition(name).OnNodes() {
		return fmt.Errorf("%s is not a resource of nodes", name)
	}
	node.Available = node.Available.With(value)
	return err
}

// RemoveNodes reads names, ranges and :PROPERTY.
func (s *Site) RemoveNodes(list string) error {
	chosen, err := model.ChooseNodes(s.Nodes, func(n *model.Node) *model.Node { return n }, list)
	gone := map[string]bool{}
	for _, node := range chosen {
		gone[node.Name] = true
	}
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(n model.Node) bool { return gone[n.Name] })
	return err
}

// DescribeNodes counts the commonest kinds, in the form that AddNodes reads.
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
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d:%s", counts[kind], kind)
	}
	if len(kinds) > most {
		kinds = append(kinds[:most], "and "+model.Plural(len(kinds)-most, "more kind"))
	}
	return strings.Join(kinds, ", ")
}
