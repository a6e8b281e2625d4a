package resource

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Span is the integers from Low to High inclusive.
type Span struct{ Low, High int }

// Set is a set of core slots, GPUs or array indices, as sorted spans that do
// not touch. It is never changed in place.
type Set []Span

// MaxIndex is the largest member of a parsed Set.
const MaxIndex = 1<<31 - 1

// Range returns the integers from low to high inclusive.
func Range(low, high int) Set {
	if high < low {
		return nil
	}
	return Set{{low, high}}
}

// One returns the set of a single integer.
func One(n int) Set { return Range(n, n) }

// ParseSet reads a list such as 1,3,5-9. Overlaps are merged.
func ParseSet(text string) (Set, error) {
	var spans []Span
	for item := range strings.SplitSeq(text, ",") {
		lowText, highText, isRange := strings.Cut(item, "-")
		if !isRange {
			highText = lowText
		}
		low, lowErr := strconv.ParseUint(strings.TrimSpace(lowText), 10, 31)
		high, highErr := strconv.ParseUint(strings.TrimSpace(highText), 10, 31)
		if lowErr != nil || highErr != nil || high < low {
			return nil, fmt.Errorf(
				"%q is not a number or an ascending range such as 1-10; the highest number allowed is %d",
				item, MaxIndex)
		}
		spans = append(spans, Span{int(low), int(high)})
	}
	return NewSet(spans), nil
}

// NewSet returns the set of some spans, which may overlap and be in any order. It sorts its argument in place.
func NewSet(spans []Span) Set {
	slices.SortFunc(spans, func(a, b Span) int { return a.Low - b.Low })
	var merged Set
	for _, span := range spans {
		if last := len(merged) - 1; last >= 0 && span.Low <= merged[last].High+1 {
			merged[last].High = max(merged[last].High, span.High)
		} else {
			merged = append(merged, span)
		}
	}
	return merged
}

func (s Set) String() string {
	var text []byte
	for i, span := range s {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(span.Low), 10)
		if span.High > span.Low {
			text = strconv.AppendInt(append(text, '-'), int64(span.High), 10)
		}
	}
	return string(text)
}

// MarshalText writes the form that ParseSet reads.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is ParseSet, except that it also accepts empty text as the empty set.
func (s *Set) UnmarshalText(text []byte) (err error) {
	*s = nil
	if len(text) > 0 {
		*s, err = ParseSet(string(text))
	}
	return err
}

// Len returns the number of members.
func (s Set) Len() int {
	n := 0
	for _, span := range s {
		n += span.High - span.Low + 1
	}
	return n
}

// Has tells whether n is a member.
func (s Set) Has(n int) bool {
	i, _ := slices.BinarySearchFunc(s, n, func(span Span, n int) int { return span.High - n })
	return i < len(s) && s[i].Low <= n
}

// All iterates over the members in rising order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range s {
			for n := span.Low; n <= span.High; n++ {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// Union returns the members of either set.
func (s Set) Union(other Set) Set { return NewSet(slices.Concat(s, other)) }

// Minus returns the members that other lacks.
func (s Set) Minus(other Set) Set {
	var rest Set
	for _, span := range s {
		for len(other) > 0 && other[0].High < span.Low {
			other = other[1:]
		}
		for _, cut := range other {
			if cut.Low > span.High {
				break
			}
			rest = append(rest, Range(span.Low, cut.Low-1)...)
			span.Low = cut.High + 1
		}
		rest = append(rest, Range(span.Low, span.High)...)
	}
	return rest
}

// Intersect returns the members of both sets.
func (s Set) Intersect(other Set) Set { return s.Minus(s.Minus(other)) }

// Lowest returns the n lowest members, or all if there are fewer.
func (s Set) Lowest(n int) Set {
	var lowest Set
	for _, span := range s {
		if n <= 0 {
			break
		}
		span.High = min(span.High, span.Low+n-1)
		n -= span.High - span.Low + 1
		lowest = append(lowest, span)
	}
	return lowest
}
