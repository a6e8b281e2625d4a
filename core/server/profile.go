package server

import (
	"bytes"
	"runtime"
	"runtime/pprof"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/core/system"
)

// profile is for managers, because it costs the head some speed. A profile names functions, and holds no data.
func (s *server) profile(who caller, request *api.Profiling) (api.Profile, error) {
	const longest = 300
	var profile bytes.Buffer
	switch {
	case !who.manager:
		return api.Profile{}, who.refuse("profile the head")
	case who.isReadOnly():
		return api.Profile{}, errReadOnly
	case request.Seconds < 0 || request.Seconds > longest:
		return api.Profile{}, model.Errorf(model.BadValue, "a profile lasts from 0 to %d seconds", longest)
	case request.Seconds == 0:
		runtime.GC()
		err := pprof.WriteHeapProfile(&profile)
		return api.Profile{Data: profile.Bytes()}, err
	}
	if pprof.StartCPUProfile(&profile) != nil {
		return api.Profile{}, model.Errorf(model.InUse, "another profile is being taken")
	}
	system.Pause(who.connected, time.Duration(request.Seconds)*time.Second)
	pprof.StopCPUProfile()
	return api.Profile{Data: profile.Bytes()}, nil
}
