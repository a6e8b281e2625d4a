package model

import "time"

// Time is milliseconds since 1970. Zero means unset.
type Time int64

// At converts a time.Time to a Time.
func At(t time.Time) Time { return Time(t.UnixMilli()) }

// Local converts t to a time.Time in the local zone.
func (t Time) Local() time.Time { return time.UnixMilli(int64(t)) }

// Plus returns the time that is some seconds later.
func (t Time) Plus(seconds int64) Time { return t + Time(seconds*1000) }

// SecondsSince returns the whole seconds since an earlier time. It is never negative, although clocks may step
// back.
func (t Time) SecondsSince(earlier Time) int64 { return int64(max(t-earlier, 0)) / 1000 }

func (t Time) String() string { return t.Local().Format(time.ANSIC) }
