package api

import "purser/core/model"

// Bill has the terms on which a user's reservation is charged. They are fixed when it is made. Amounts are in credits.
type Bill struct {
	// Rates is left out if a core-hour costs 1 and all else is free.
	Rates []Rate `json:"rates,omitempty"`
	// PaidBy is the account whose budget is charged, if any.
	PaidBy string `json:"paid_by,omitempty"`
	// MaxSeconds, if set, is the longest time that is charged.
	MaxSeconds int64 `json:"max_seconds,omitempty"`
	// Unfunded is true if the budget could not cover the price, and so holds nothing for it.
	Unfunded bool `json:"unfunded,omitempty"`
	// Waived is true if nothing is charged, because a node was down.
	Waived bool `json:"waived,omitempty"`
	// Price is set once the time has been charged.
	Price float64 `json:"price,omitempty"`
}

// Rate is the price of one resource for an hour.
type Rate struct {
	Resource string  `json:"resource"`
	PerHour  float64 `json:"per_hour"`
	// Unit is the amount of the resource that PerHour pays for, such as the bytes of a gigabyte.
	Unit int64 `json:"unit"`
}

func newBill(b *model.Bill) *Bill {
	if b == nil {
		return nil
	}
	newRate := func(r model.Rate) Rate { return Rate{Resource: r.Resource, PerHour: r.PerHour.Float(), Unit: r.Unit} }
	return &Bill{
		Rates:      convertAll(b.Rates, newRate),
		PaidBy:     b.Payer,
		MaxSeconds: b.MaxSeconds,
		Unfunded:   b.Unfunded,
		Waived:     b.Waived,
		Price:      b.Price.Float(),
	}
}

func (b *Bill) model() *model.Bill {
	if b == nil {
		return nil
	}
	modelRate := func(r Rate) model.Rate {
		return model.Rate{Resource: r.Resource, PerHour: model.CreditsOf(r.PerHour), Unit: r.Unit}
	}
	return &model.Bill{
		Rates:      convertAll(b.Rates, modelRate),
		Payer:      b.PaidBy,
		MaxSeconds: b.MaxSeconds,
		Unfunded:   b.Unfunded,
		Waived:     b.Waived,
		Price:      model.CreditsOf(b.Price),
	}
}
