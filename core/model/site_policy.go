package model

// SitePolicy is the part of the configuration that all heads share: the dialect, [scheduler] and the hooks.
type SitePolicy struct {
	Dialect Dialect `json:"dialect,omitempty"`
	// Scheduler is the text of a purser.toml that has only the [scheduler] table.
	Scheduler string `json:"scheduler,omitempty"`
	// Files are all the files of the hooks directory, in the order in which it is read.
	Files []PolicyFile `json:"files,omitempty"`
}

// PolicyFile is the stored form of a HookFile.
type PolicyFile struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// PolicyFilesOf converts a set of hooks to its stored form.
func PolicyFilesOf(set HookSet) (files []PolicyFile) {
	for _, file := range set.Files {
		files = append(files, PolicyFile(file))
	}
	return files
}

// Hooks returns the policy's hooks.
func (p *SitePolicy) Hooks() (set HookSet) {
	for _, file := range p.Files {
		set.Files = append(set.Files, HookFile(file))
	}
	return set
}

// Size returns the number of bytes in the policy's texts.
func (p *SitePolicy) Size() int {
	size := len(p.Scheduler)
	for _, file := range p.Files {
		size += len(file.Name) + len(file.Data)
	}
	return size
}

// PolicyVersion is one version of the cluster's policy.
type PolicyVersion struct {
	// Number is 1 for the first version, and rises by one with each.
	Number int64 `json:"number"`
	At     Time  `json:"at"`
	// By is who published the version, as user@host. What says how it differs from the one before.
	By     string     `json:"by"`
	What   string     `json:"what"`
	Policy SitePolicy `json:"policy"`
	// HasJobEnd is true if the hooks have a handler for job_end.
	HasJobEnd bool `json:"has_job_end,omitempty"`
	// EndedWithoutHook is how many jobs had ended when such a handler was added. It is not called for them.
	EndedWithoutHook int64 `json:"ended_without_hook,omitempty"`
}
