package config

import (
	"strconv"
	"time"

	"purser/core/model/resource"
)

// Size is a number of bytes, written as "8mb".
type Size int64

// UnmarshalText reads a size as resource.ParseSize does.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := resource.ParseSize(string(text))
	*s = Size(bytes)
	return err
}

// MarshalText writes the form that UnmarshalText reads.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Size) String() string { return resource.FormatSize(int64(s)) }

// Seconds is a time, written as 90, "2m" or "1:30".
type Seconds int64

// UnmarshalText reads a time as resource.ParseDuration does.
func (s *Seconds) UnmarshalText(text []byte) error {
	seconds, err := resource.ParseDuration(string(text))
	*s = Seconds(seconds)
	return err
}

// MarshalText writes the form that UnmarshalText reads.
func (s Seconds) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(s), 10), nil }

// Duration converts the seconds to a time.Duration.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }
