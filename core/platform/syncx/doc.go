// Package syncx has small tools for coordinating goroutines that package sync lacks: wake-ups, a latest value, a
// sleep that can be cancelled, quotas, and a probe of a work loop.
package syncx
