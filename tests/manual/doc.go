// Package manual reads the pages of the manual and runs their examples, so that the manual cannot drift from the
// program. docs/contributing/testing.md says how an example is written.
package manual
