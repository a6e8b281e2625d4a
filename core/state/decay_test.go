package state

import (
	"math"
	"testing"
)

func TestDecayAgreesWithTheExponential(t *testing.T) {
	for x := 1e-12; x < 1000; x *= 1.07 {
		got := decayedFraction(x)
		if want := -math.Expm1(-x); math.Abs(got-want) > 1e-14*want {
			t.Errorf("after %g mean lifetimes %g has decayed, want %g", x, got, want)
		}
	}
}

// Heads on different processors must agree, so these are the bits that every platform gives. They were worked out with
// another language's IEEE 754 arithmetic.
func TestDecayGivesTheSameBitsEverywhere(t *testing.T) {
	for x, want := range map[float64]uint64{
		0:      0x0,
		1e-09:  0x3e112e0be801f1d9,
		0.0007: 0x3f46edf88af82af9,
		0.03:   0x3f9e4386ab70861a,
		0.693:  0x3fdffecb51392ff3,
		2.5:    0x3fed5f8f47ed617a,
		17.25:  0x3fefffffeeb0b623,
		41:     0x3ff0000000000000,
	} {
		if got := math.Float64bits(decayedFraction(x)); got != want {
			t.Errorf("%g gives %#x, want %#x", x, got, want)
		}
	}
}
