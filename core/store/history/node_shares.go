package history

import (
	"math"
	"strings"

	"purser/core/model"
	"purser/core/platform/json"
)

// encodeShares returns the text of a nodes column. That is the name of the only node, or else the shares as JSON. It is
// empty if the nodes are not known.
func encodeShares(shares []model.NodeShare) (string, error) {
	if len(shares) == 0 {
		return "", nil
	}
	if len(shares) == 1 && !strings.HasPrefix(shares[0].Node, "[") {
		return shares[0].Node, nil
	}
	text, err := json.Marshal(shares)
	return string(text), err
}

// decodeShares reads a nodes column. An only node has no amounts.
func decodeShares(text string) (shares []model.NodeShare, err error) {
	if !strings.HasPrefix(text, "[") {
		return []model.NodeShare{{Node: text}}, nil
	}
	err = json.Unmarshal([]byte(text), &shares)
	return shares, err
}

func sumOfShares(shares []model.NodeShare) (total model.NodeShare) {
	for _, share := range shares {
		total.Cores += share.Cores
		total.GPUs += share.GPUs
		total.Hourly += share.Hourly
	}
	return total
}

// divideAmongNodes passes to add each node's part of some runs that had the same shares. A job and its wait count in
// full on each of its nodes. The parts of the price add up to it exactly.
func divideAmongNodes(runs model.UsageTotals, shares []model.NodeShare, add func(model.UsageTotals)) {
	total := sumOfShares(shares)
	fraction := func(part, whole, otherwise float64) float64 {
		if whole == 0 {
			return otherwise
		}
		return part / whole
	}
	price := runs.Price * float64(model.OneCredit)
	var ofPriceSoFar float64
	for _, share := range shares {
		ofCores := fraction(share.Cores, total.Cores, 1/float64(len(shares)))
		part := runs
		part.Name = share.Node
		part.CoreTime *= ofCores
		part.GPUTime *= fraction(share.GPUs, total.GPUs, ofCores)
		part.UnusedTime *= ofCores
		part.CPUUsed *= ofCores
		part.CPUGranted *= ofCores
		part.MemUsed *= ofCores
		part.MemGranted *= ofCores

		before := math.Round(price * ofPriceSoFar)
		ofPriceSoFar += fraction(share.Hourly, total.Hourly, ofCores)
		part.Price = (math.Round(price*ofPriceSoFar) - before) / float64(model.OneCredit)
		add(part)
	}
}
