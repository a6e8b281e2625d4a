package system

import (
	"runtime/debug"
	"sync"
)

// version is set by the linker.
var version string

// Version returns the version of this binary.
func Version() string {
	if version != "" {
		return version
	}
	return builtVersion()
}

var builtVersion = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
})
