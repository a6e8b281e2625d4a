package simulation

import (
	"fmt"
	"strings"

	"purser/core/model"
)

const (
	gigabyte = 1 << 30
	licence  = "licence"
	// licences is the size of the server's pool of them.
	licences = 3
)

// amounts is the checks' own arithmetic, so that a bug in resource.Bundle cannot hide itself.
type amounts struct{ cores, mem, gpus int64 }

func amountsOf(part model.NodeResources) amounts {
	return amounts{part.Amounts.Cores, part.Amounts.Mem, part.Amounts.GPUs}
}

func capacityOf(h model.Hardware) amounts { return amounts{h.Cores, h.Mem, h.GPUs} }

func (a amounts) plus(b amounts, times int64) amounts {
	return amounts{a.cores + b.cores*times, a.mem + b.mem*times, a.gpus + b.gpus*times}
}

func (a amounts) isNegative() bool { return min(a.cores, a.mem, a.gpus) < 0 }

// demand is a -l option, and what its author means by it.
type demand struct {
	text   string
	pieces int64
	each   amounts
	// scattered pieces must lie on different nodes, and exclusive ones must have their nodes to themselves.
	scattered, exclusive bool
	licences             int64
}

var demands = []demand{
	{text: "", pieces: 1, each: amounts{cores: 1}},
	{text: "ncpus=1", pieces: 1, each: amounts{cores: 1}},
	{text: "ncpus=2", pieces: 1, each: amounts{cores: 2}},
	{text: "nodes=1:ppn=4", pieces: 1, each: amounts{cores: 4}},
	{text: "nodes=2:ppn=1", pieces: 2, each: amounts{cores: 1}, scattered: true},
	{text: "nodes=2:ppn=2", pieces: 2, each: amounts{cores: 2}, scattered: true},
	{text: "nodes=3:ppn=1", pieces: 3, each: amounts{cores: 1}, scattered: true},
	{text: "procs=5", pieces: 5, each: amounts{cores: 1}},
	{text: "ncpus=1,mem=3gb", pieces: 1, each: amounts{cores: 1, mem: 3 * gigabyte}},
	{text: "select=2:ncpus=1:mem=2gb", pieces: 2, each: amounts{cores: 1, mem: 2 * gigabyte}},
	{text: "nodes=1:ppn=1:gpus=1", pieces: 1, each: amounts{cores: 1, gpus: 1}},
	{text: "ncpus=1,licence=2", pieces: 1, each: amounts{cores: 1}, licences: 2},
	{text: "nodes=2:ppn=1,licence=1", pieces: 2, each: amounts{cores: 1}, scattered: true, licences: 1},
	{text: "select=1:ncpus=1,place=excl", pieces: 1, each: amounts{cores: 1}, exclusive: true},
	{text: "select=2:ncpus=1,place=scatter:excl", pieces: 2, each: amounts{cores: 1}, scattered: true, exclusive: true},
	// No cluster here can run these.
	{text: "nodes=9:ppn=1", pieces: 9, each: amounts{cores: 1}, scattered: true},
	{text: "ncpus=1,licence=4", pieces: 1, each: amounts{cores: 1}, licences: 4},
}

// resources returns the resources of a submission. A walltime of zero is left out.
func (d demand) resources(walltime int) (list []model.ResourceText) {
	for item := range strings.FieldsFuncSeq(d.text, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(item, "=")
		list = append(list, model.ResourceText{Name: name, Value: value})
	}
	if walltime > 0 {
		list = append(list, model.ResourceText{Name: "walltime", Value: fmt.Sprint(walltime)})
	}
	return list
}

// freeResources is what a job could be given.
type freeResources struct {
	nodes    []freeNode
	licences int64
}

// freeNode is what a job could be given on one node.
type freeNode struct {
	free amounts
	// busy is true if a job runs on the node.
	busy bool
}

// fits reports whether a demand could be met from some resources.
func (d demand) fits(free freeResources) bool {
	var placed int64
	for _, node := range free.nodes {
		placed += d.piecesOn(node)
	}
	return placed >= d.pieces && d.licences <= free.licences
}

// piecesOn returns how many of a demand's pieces one node could take.
func (d demand) piecesOn(node freeNode) (pieces int64) {
	if d.exclusive && node.busy {
		return 0
	}
	for !node.free.plus(d.each, -(pieces + 1)).isNegative() {
		pieces++
	}
	if d.scattered {
		return min(pieces, 1)
	}
	return pieces
}

// isPossible reports whether the idle machines could meet a demand, whatever any head knows of them.
func (w *world) isPossible(d demand) bool {
	whole := freeResources{licences: licences}
	for _, n := range w.nodes {
		whole.nodes = append(whole.nodes, freeNode{free: capacityOf(n.hardware)})
	}
	return d.fits(whole)
}

// isMetBy reports whether some parts are exactly what the demand asks for.
func (d demand) isMetBy(parts []model.NodeResources) bool {
	var pieces int64
	nodes := map[string]bool{}
	for _, part := range parts {
		got := amountsOf(part)
		n := got.cores / d.each.cores
		isWholePieces := n >= 1 && got == (amounts{}).plus(d.each, n)
		hasItsDevices := int64(part.Slots.Len()) == got.cores && int64(part.GPUs.Len()) == got.gpus
		if !isWholePieces || !hasItsDevices || nodes[part.Node] || n > 1 && d.scattered {
			return false
		}
		pieces += n
		nodes[part.Node] = true
	}
	return pieces == d.pieces
}
