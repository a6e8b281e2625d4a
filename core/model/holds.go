package model

import "strings"

// Holds is a set of reasons for which a job may not start.
type Holds uint8

// Anyone may set a user hold on their own job; the next two need an operator.
const (
	UserHold Holds = 1 << iota
	SystemHold
	OtherHold
	// LimitHold is only ever shown: the member is beyond its array's slot limit.
	LimitHold
)

const (
	holdLetters   = "usol"
	settableHolds = 3
)

// ParseHolds reads letters from u, s and o, or n for none.
func ParseHolds(text string) (Holds, error) {
	var holds Holds
	if err := holds.UnmarshalText([]byte(text)); err != nil || holds&LimitHold != 0 {
		return 0, Errorf(BadValue, "%q is not n or letters from u, o and s", text)
	}
	return holds, nil
}

func (h Holds) String() string {
	if h == 0 {
		return "n"
	}
	var letters []byte
	for i := range holdLetters {
		if h&(1<<i) != 0 {
			letters = append(letters, holdLetters[i])
		}
	}
	return string(letters)
}

// MarshalText gives the letters.
func (h Holds) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads the letters.
func (h *Holds) UnmarshalText(text []byte) error {
	*h = 0
	if string(text) == "n" {
		return nil
	}
	if len(text) == 0 || strings.Trim(string(text), holdLetters) != "" {
		return Errorf(BadValue, "%q is not a list of holds", text)
	}
	for _, letter := range text {
		*h |= 1 << strings.IndexByte(holdLetters, letter)
	}
	return nil
}
