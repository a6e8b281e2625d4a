package simulation

import (
	"fmt"
	"strings"

	"purser/core/model"
)

const (
	gigabyte = 1 << 30
	licence  = "licence"
	// licences is the server's pool.
	licences = 3
)

// amounts is the checker's own arithmetic, so that a fault in resource.Bundle cannot hide itself.
type amounts struct{ cores, mem, gpus int64 }

func amountsOf(share model.Share) amounts {
	return amounts{share.Amounts.Cores, share.Amounts.Mem, share.Amounts.GPUs}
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
	// scattered pieces lie on different nodes.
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

// vacancy is what a job could have.
type vacancy struct {
	nodes    []room
	licences int64
}

type room struct {
	free amounts
	// shared rooms have a job in them.
	shared bool
}

func (d demand) fits(v vacancy) bool {
	var placed int64
	for _, room := range v.nodes {
		for n := int64(1); !room.free.plus(d.each, -n).isNegative() && (n == 1 || !d.scattered) && (!d.exclusive || !room.shared); n++ {
			placed++
		}
	}
	return placed >= d.pieces && d.licences <= v.licences
}

// isPossible goes by the machines, whatever any head knows of them.
func (w *world) isPossible(d demand) bool {
	whole := vacancy{licences: licences}
	for _, n := range w.nodes {
		whole.nodes = append(whole.nodes, room{free: capacityOf(n.hardware)})
	}
	return d.fits(whole)
}

// isMetBy is true of shares that are exactly what was asked for.
func (d demand) isMetBy(shares []model.Share) bool {
	var pieces int64
	nodes := map[string]bool{}
	for _, share := range shares {
		got := amountsOf(share)
		n := got.cores / d.each.cores
		if n < 1 || n > 1 && d.scattered || got != (amounts{}).plus(d.each, n) || nodes[share.Node] ||
			int64(share.Slots.Len()) != got.cores || int64(share.GPUs.Len()) != got.gpus {
			return false
		}
		pieces, nodes[share.Node] = pieces+n, true
	}
	return pieces == d.pieces
}
