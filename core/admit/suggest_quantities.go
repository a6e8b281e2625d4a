package admit

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"strconv"
	"strings"

	"purser/core/model/resource"
)

// quantity is one number in a job's resources, which a suggestion may lower.
type quantity struct {
	resource string
	// part and field say where in nodes= or select= it is. Both are -1 for a whole value.
	part, field int
	kind        resource.Type
	amount      int64
}

// step returns the unit by which the quantity is lowered.
func (q quantity) step() int64 {
	if q.kind == resource.Size {
		return min(1<<20, q.amount)
	}
	return 1
}

// lowest returns the smallest amount that is worth suggesting.
func (q quantity) lowest() int64 {
	if q.kind == resource.Duration {
		return min(q.amount, 60)
	}
	return min(q.amount, q.step())
}

// worthwhile reports whether an amount is worth suggesting. A walltime of a few seconds is not.
func (q quantity) worthwhile(amount int64) bool {
	return q.kind != resource.Duration || amount >= min(60, q.amount/2)
}

// rounded rounds an amount down to a figure that a person would type. It leaves a walltime some slack, because the
// gap that the job fits in shrinks meanwhile.
func (q quantity) rounded(amount int64) int64 {
	const (
		gigabyte = 1 << 30
		slack    = 30 // seconds
	)
	switch {
	case q.kind == resource.Size && amount > 4*gigabyte:
		return amount / gigabyte * gigabyte
	case q.kind != resource.Duration:
		return amount
	case amount == anyWalltime:
		return exampleWalltime
	case amount > 6*slack:
		return (amount - slack) / 60 * 60
	}
	return max(amount*3/4, 1)
}

// quantities lists the numbers in the job's resources that can be lowered. The walltime comes last.
func (s *suggester) quantities() (quantities []quantity) {
	for _, value := range s.current {
		d := s.State.Catalog.Definition(value.Name)
		switch {
		case value.Name == resource.Nodes || value.Name == resource.Select:
			quantities = append(quantities, s.layoutQuantities(value)...)
		case d.Type.Numeric() && !d.Restricted() && affectsScheduling(d.Name):
			quantities = append(quantities, quantity{value.Name, -1, -1, value.Type, value.Amount})
		}
	}
	quantities = slices.DeleteFunc(quantities, func(q quantity) bool { return q.amount <= q.step() })
	walltime := cmp.Or(s.current.Get(resource.Walltime).Amount, anyWalltime+1)
	quantities = quantities[:min(len(quantities), maxQuantities)]
	return append(quantities, quantity{resource.Walltime, -1, -1, resource.Duration, walltime})
}

// layoutQuantities lists the counts and amounts in the value of nodes= or select=.
func (s *suggester) layoutQuantities(layout resource.Value) (quantities []quantity) {
	for i, part := range strings.Split(layout.Text, "+") {
		for j, field := range strings.Split(part, ":") {
			name, text, named := strings.Cut(field, "=")
			if !named {
				name = resource.Cores
				text = field
			}
			// Only the first field may be a bare number: the count of nodes or chunks.
			if !named && j > 0 {
				continue
			}
			value, err := s.State.Catalog.Parse(strings.Replace(name, "ppn", resource.Cores, 1), text)
			if err == nil && value.Type.Numeric() && value.Name != resource.Ranks && value.Name != resource.Threads {
				quantities = append(quantities, quantity{layout.Name, i, j, value.Type, value.Amount})
			}
		}
	}
	return quantities
}

// withAmount returns a variant with one quantity set to an amount.
func (s *suggester) withAmount(v variant, q quantity, amount int64) variant {
	value := resource.Number(q.resource, q.kind, amount)
	if q.part >= 0 {
		layout := cmp.Or(v.changed.Get(q.resource), s.current.Get(q.resource))
		parts := strings.Split(layout.Text, "+")
		fields := strings.Split(parts[q.part], ":")
		fields[q.field] = fields[q.field][:strings.IndexByte(fields[q.field], '=')+1] + value.Text
		if name, _, _ := strings.Cut(fields[q.field], "="); name == resource.Cores {
			fitRanks(fields, amount)
		}
		parts[q.part] = strings.Join(fields, ":")
		value = layout
		value.Text = strings.Join(parts, "+")
	}
	v.changed = v.changed.With(value)
	return v
}

// fitRanks lowers a chunk's threads and ranks to what its cores can run.
func fitRanks(fields []string, cores int64) {
	for _, name := range []string{resource.Threads, resource.Ranks} {
		for i, field := range fields {
			if text, found := strings.CutPrefix(field, name+"="); found {
				n, _ := strconv.ParseInt(text, 10, 64)
				n = max(min(n, cores), 1)
				fields[i] = name + "=" + strconv.FormatInt(n, 10)
				cores /= n
			}
		}
	}
}

// lower finds the largest amount of one quantity with which a variant starts, by binary search.
func (s *suggester) lower(v variant, q quantity) (variant, bool) {
	step := q.step()
	lowEnough := func(steps int) bool {
		starts, err := s.try(s.withAmount(v, q, int64(steps)*step))
		return starts || errors.Is(err, errBelowMinimum)
	}
	if !lowEnough(1) {
		return v, false
	}
	most := int64(1+sort.Search(int((q.amount-1)/step)-1, func(i int) bool { return !lowEnough(i + 2) })) * step
	for _, amount := range []int64{q.rounded(most), most} {
		lowered := s.withAmount(v, q, amount)
		if amount < q.amount && q.worthwhile(amount) && s.starts(lowered) {
			// Naming a walltime at all is the mildest change there is.
			if q.amount <= anyWalltime || q.kind != resource.Duration {
				lowered.cost += 1 - float64(amount)/float64(q.amount)
			}
			return lowered, true
		}
	}
	return v, false
}

// lowerSeveral sets every quantity to its lowest, and then raises each in turn as far as the job still starts.
func (s *suggester) lowerSeveral(unchanged variant) []variant {
	quantities := s.quantities()
	lowest := func(v variant, quantities []quantity) variant {
		for _, q := range quantities {
			v = s.withAmount(v, q, q.lowest())
		}
		return v
	}
	if len(quantities) < 2 || !s.starts(lowest(unchanged, quantities)) {
		return nil
	}
	v := unchanged
	for i, q := range quantities {
		rest := lowest(v, quantities[i+1:])
		if s.starts(rest) {
			continue
		}
		lowered, works := s.lower(rest, q)
		if !works {
			return nil
		}
		v = s.withAmount(v, q, s.amountOf(lowered, q))
	}
	if !s.starts(v) {
		return nil
	}
	return []variant{v}
}

// amountOf returns the amount to which a variant has set a quantity.
func (s *suggester) amountOf(v variant, q quantity) int64 {
	value := v.changed.Get(q.resource)
	if q.part < 0 {
		return value.Amount
	}
	quantities := s.layoutQuantities(value)
	samePlace := func(other quantity) bool { return other.part == q.part && other.field == q.field }
	return quantities[slices.IndexFunc(quantities, samePlace)].amount
}
