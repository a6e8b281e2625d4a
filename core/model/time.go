// Package model holds jobs, nodes, queues and the server's settings, and the
// tables that give their attributes names and text.
package model

import "time"

// Time is milliseconds since 1970. Zero means unset.
type Time int64

// At converts a clock reading.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Clock converts back, in the local zone.
func (t Time) Clock() time.Time { return time.UnixMilli(int64(t)) }

// Plus adds seconds.
func (t Time) Plus(seconds int64) Time { return t + Time(seconds*1000) }

// SecondsSince is never negative, although clocks may step back.
func (t Time) SecondsSince(earlier Time) int64 { return int64(max(t-earlier, 0)) / 1000 }

func (t Time) String() string { return t.Clock().Format(time.ANSIC) }
