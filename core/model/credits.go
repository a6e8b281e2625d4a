package model

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"purser/core/model/resource"
)

// Credits is a price or a part of a budget, in millionths of a credit. By default a core-hour costs one credit.
type Credits int64

const (
	// OneCredit is a whole credit.
	OneCredit Credits = 1_000_000
	// MaxCredits bounds every price, and the sum of an account's grants, so that adding them cannot overflow.
	MaxCredits = 1_000_000_000_000 * OneCredit

	millisPerHour = 3_600_000
)

// CreditsOf converts a number of credits, which must not be above MaxCredits.
func CreditsOf(credits float64) Credits { return Credits(math.Round(credits * float64(OneCredit))) }

// Float returns the number of credits.
func (c Credits) Float() float64 { return float64(c) / float64(OneCredit) }

// String gives the exact number of credits, without trailing zeros.
func (c Credits) String() string {
	if c < 0 {
		return "-" + (-c).String()
	}
	// Adding a credit gives the fraction its leading zeros.
	fraction := strconv.FormatInt(int64(c%OneCredit+OneCredit), 10)[1:]
	text := strconv.FormatInt(int64(c/OneCredit), 10) + "." + strings.TrimRight(fraction, "0")
	return strings.TrimSuffix(text, ".")
}

// Rounded gives the number of credits to two decimal places, for a message. An amount below one credit is exact.
func (c Credits) Rounded() string {
	if max(c, -c) < OneCredit {
		return c.String()
	}
	return CreditsOf(math.Round(c.Float()*100) / 100).String()
}

// InWords gives a phrase such as "1 credit" or "2.5 credits".
func (c Credits) InWords() string { return c.Rounded() + " credit" + textIf(c.Rounded() != "1", "s") }

// Times returns c multiplied by a fraction, rounded to the nearest millionth, and at most MaxCredits. None of the
// numbers may be negative.
func (c Credits) Times(numerator, denominator int64) Credits {
	high, low := bits.Mul64(uint64(c), uint64(numerator))
	low, carry := bits.Add64(low, uint64(denominator/2), 0)
	high += carry
	if high >= uint64(denominator) {
		return MaxCredits
	}
	quotient, _ := bits.Div64(high, low, uint64(denominator))
	return Credits(min(quotient, uint64(MaxCredits)))
}

// Over returns what an hourly price comes to in some milliseconds. The price may be negative.
func (c Credits) Over(millis int64) Credits {
	if c < 0 {
		return -(-c).Over(millis)
	}
	return c.Times(max(millis, 0), millisPerHour)
}

// OverSeconds is Over for a walltime.
func (c Credits) OverSeconds(seconds int64) Credits { return c.Times(seconds, millisPerHour/1000) }

// SecondsPaidBy returns the longest walltime for which an amount covers the hourly price c, which must be above zero.
func (c Credits) SecondsPaidBy(amount Credits) int64 {
	seconds := int64(max(amount, 0).Times(millisPerHour/1000, int64(c)))
	if seconds > 0 && c.OverSeconds(seconds) > amount {
		seconds--
	}
	return seconds
}

// Rate is the price of one resource for an hour.
type Rate struct {
	Resource string  `json:"resource"`
	PerHour  Credits `json:"per_hour"`
	// Unit is the amount of the resource that PerHour pays for, such as the bytes of a gigabyte.
	Unit int64 `json:"unit"`
}

// Rates are the rates that apply to a job, with the factors of its queue and its QoS included. Nil stands for the
// default, by which a core-hour costs one credit and all else is free.
type Rates []Rate

// Hourly returns the price of some resources for an hour.
func (r Rates) Hourly(amounts resource.Bundle) (price Credits) {
	if r == nil {
		return Credits(amounts.Cores) * OneCredit
	}
	for _, rate := range r {
		price = min(price+rate.PerHour.Times(amounts.Get(rate.Resource), rate.Unit), MaxCredits)
	}
	return price
}

// Surcharge returns by how much the hourly price is above the default one. It may be negative.
func (r Rates) Surcharge(amounts resource.Bundle) Credits {
	return r.Hourly(amounts) - Rates(nil).Hourly(amounts)
}
