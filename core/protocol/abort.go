package protocol

import "golang.org/x/sys/unix"

// AbortSignal makes a supervisor kill its job, clean up and exit.
const AbortSignal = unix.SIGPWR
