package state

// decayedFraction returns 1 - e^-x for x >= 0: the part of an amount that has decayed after x mean lifetimes.
//
// Every head must get the same bits, which math.Expm1 does not promise across processors. This function uses only the
// four basic operations, which IEEE 754 defines exactly. Each product is converted to float64, because that keeps
// the compiler from fusing it with an addition, as it would on arm64.
func decayedFraction(x float64) float64 {
	const (
		// Beyond this, what remains is less than a float64 can tell from nothing.
		allDecayed = 40
		// Below this, five terms of the series are exact to the last bit.
		small = 1.0 / 1024
	)
	if x > allDecayed {
		return 1
	}
	halvings := 0
	for x > small {
		x = float64(x / 2)
		halvings++
	}
	// This is x - x^2/2! + x^3/3! - x^4/4! + x^5/5!, by Horner's rule.
	fraction := 0.0
	for term := 5.0; term >= 1; term-- {
		fraction = float64(float64(x/term) * (1 - fraction))
	}
	// If a part d decays in some time, then d * (2 - d) decays in twice that time.
	for range halvings {
		fraction = float64(fraction * (2 - fraction))
	}
	return fraction
}
