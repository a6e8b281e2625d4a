package lua

import (
	"slices"
	"strings"

	"purser/core/model"
)

// VersionOf returns a hash of the files that a handler can depend on: its own file, the libraries and the data files.
// A change to another hook leaves it as it is.
func (h *Hooks) VersionOf(handler int) string { return h.versions[handler] }

// versionsOf returns the version of each handler of a set.
func versionsOf(set model.HookSet, handlers []model.Handler) []string {
	shared := model.HookSet{Files: slices.DeleteFunc(slices.Clone(set.Files), IsHook)}.Version()
	byFile := map[string]string{}
	for _, file := range set.Files {
		if IsHook(file) {
			byFile[SourceName(file)] = model.HookSet{Files: []model.HookFile{file}}.Version() + shared
		}
	}
	versions := make([]string, len(handlers))
	for i, handler := range handlers {
		name := handler.Source[:max(strings.LastIndexByte(handler.Source, ':'), 0)]
		versions[i] = byFile[name]
		// A library may register a handler for any file that loads it.
		if versions[i] == "" {
			versions[i] = set.Version()
		}
	}
	return versions
}
