package sched

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/platform/hint"
)

// This file explains a request for a name, a property or a value that no node has.

// describeMissing names something that a chunk asks for and no node of the cluster has, and says what the nodes do
// have. It is empty if there is no such thing.
func (c *cluster) describeMissing(spec *model.Spec, chunk *resource.Chunk) string {
	for _, label := range chunk.Labels {
		if !c.anyNode(func(n *model.Node) bool { return n.Has(label) }) {
			return c.describeMissingLabel(spec, chunk, label)
		}
	}
	for _, want := range chunk.Constraints {
		if !c.anyNode(func(n *model.Node) bool { return want.SatisfiedBy(n.Available.Get(want.Name)) }) {
			return "no node has " + want.String() + c.valueChoices(want)
		}
	}
	return ""
}

func (c *cluster) anyNode(matches func(*model.Node) bool) bool {
	for n := range c.State.Nodes.Values() {
		if matches(n) {
			return true
		}
	}
	return false
}

func (c *cluster) describeMissingLabel(spec *model.Spec, chunk *resource.Chunk, label string) string {
	nodes := model.NodeChoices(slices.Collect(c.State.Nodes.Keys()))
	host := cmp.Or(chunk.AsWritten.Get(resource.Host), chunk.AsWritten.Get(resource.Vnode))
	if label == host.Text || isHostList(spec, label) || isListedHost(spec, label) {
		return fmt.Sprintf("there is no node %.200s%s", describeLabel(label), nodes)
	}
	text := fmt.Sprintf("no node has the property or name %.200s", describeLabel(label))
	properties := model.PropertiesOf(c.State.Nodes.Values())
	if suggestion := hint.DidYouMean(label, properties); suggestion != "" {
		return text + suggestion
	}
	if len(properties) == 0 {
		return text + nodes + ", with no properties"
	}
	return text + "; the nodes' properties are " + hint.List(properties) + nodes
}

// valueChoices returns the end of the message about a value that no node has. It lists no value of a hidden resource.
func (c *cluster) valueChoices(want resource.Value) string {
	if c.State.Catalog.Definition(want.Name).Hidden() || want.Type == resource.Boolean {
		return ""
	}
	values := map[string]bool{}
	var largest resource.Value
	for n := range c.State.Nodes.Values() {
		value := n.Available.Get(want.Name)
		switch {
		case value.Name == "":
		case value.Type == resource.StringArray:
			for item := range strings.SplitSeq(value.Text, ",") {
				values[item] = true
			}
		default:
			values[value.Text] = true
		}
		if value.Amount >= largest.Amount && value.Name != "" {
			largest = value
		}
	}
	switch {
	case len(values) == 0:
		return "; " + want.Name + " is not set on any node"
	case want.Type.Numeric():
		return "; the most is " + largest.String()
	}
	return hint.Known("values on the nodes", slices.SortedFunc(maps.Keys(values), model.CompareNames))
}
