// Package migrate plans the import of a TORQUE, Maui or OpenPBS site's settings into a cluster. It changes nothing
// itself.
//
// NewPlan is the entry point. It passes each setting of the old system's files to an import function, which applies it
// to a copy of the cluster's settings and gives it a verdict with planner.carried, planner.notNeeded or
// planner.unsupported. Settings that always get the same verdict are listed in tables of rules.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/model/resource"
)

// File is the name and contents of one of the old system's files.
type File struct {
	Name string
	Text []byte
}

// Files holds the files to import. Any of them may be left out.
type Files struct {
	Qmgr, Nodes                      []File
	Maui, SchedConfig, ResourceGroup *File
	Holidays, DedicatedTime          *File
	// Accounting yields one file at a time, because together they may not fit in memory.
	Accounting iter.Seq2[File, error]
	// NextJob is the lowest number that a new job may have, or zero.
	NextJob int64
}

// Site holds the settings that the cluster has before the import.
type Site struct {
	Server    api.ServerStatus
	Queues    []api.QueueStatus
	Nodes     []api.NodeStatus
	Catalog   resource.Catalog
	Scheduler config.Scheduler
	Dialect   model.Dialect
	Now       time.Time
}

// NewSite returns the settings of a new cluster.
func NewSite(name string, now time.Time) Site {
	return Site{
		Server:    api.ServerStatus{Server: api.Server{Name: name, Scheduling: true, DefaultQueue: initialQueue}},
		Scheduler: config.DefaultScheduler(),
		Queues: []api.QueueStatus{
			{Queue: api.Queue{Name: initialQueue, Enabled: true, Started: true}},
		},
		Dialect: model.Torque,
		Now:     now,
	}
}

// Verdict says what the import does with a setting.
type Verdict string

// Every setting gets one of these verdicts.
const (
	Carried     Verdict = "carried over"
	NotNeeded   Verdict = "not needed"
	Unsupported Verdict = "unsupported"
)

// Source is a setting of the old system, with its file and line.
type Source struct {
	File string `json:"file,omitempty"`
	// Line is zero for a setting that follows from a file as a whole.
	Line    int    `json:"line,omitempty"`
	Setting string `json:"setting"`
	// restricts is true if the setting restricts access or placement.
	restricts bool
}

// Place returns the file and line, as in maui.cfg:12.
func (s Source) Place() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// Item is the verdict on one setting.
type Item struct {
	Source
	// Nodes lists all the nodes that have the setting. Line is then that of the first.
	Nodes   []string `json:"nodes,omitempty"`
	Verdict Verdict  `json:"verdict"`
	// Detail says what the setting becomes, why it is not needed, or what the nearest alternative is.
	Detail string `json:"detail,omitempty"`
	// Restricts is true if the setting is unsupported, and it kept some jobs out of the cluster or off some nodes.
	Restricts bool `json:"restricts,omitempty"`
}

// Plan describes everything that an import would do.
type Plan struct {
	Items []Item
	// Notes say what the admin should know, or do by hand.
	Notes []string
	// Request holds the changes to send to the head.
	Request api.Import
	// Runs holds the old system's runs, to send to the head after Request.
	Runs RunBatches
	// Scheduler is the new [scheduler] section of purser.toml.
	Scheduler config.Scheduler
}

// NewPlan plans the import of files into site. A bad line or value becomes one unsupported item. NewPlan fails only if
// a whole file cannot be used, and the error then has a line for each such file, or if the result conflicts with the
// site's [scheduler].
func NewPlan(site Site, files Files) (*Plan, error) {
	p, err := readSettings(site, files)
	if err != nil {
		return nil, err
	}
	p.readAccounting()
	p.addFinalNotes()
	if len(p.fileErrors) > 0 {
		return nil, errors.Join(p.fileErrors...)
	}
	if _, err := config.ReadScheduler(p.Scheduler.Text()); err != nil {
		_, cause, _ := strings.Cut(err.Error(), ": ")
		return nil, fmt.Errorf("the imported settings conflict with [scheduler] in purser.toml: %s", cause)
	}
	slices.SortStableFunc(p.Items, func(a, b Item) int {
		return cmp.Or(
			slices.Index(p.fileOrder, a.File)-slices.Index(p.fileOrder, b.File),
			model.TrueFirst(a.Line > 0, b.Line > 0),
			a.Line-b.Line,
		)
	})
	p.Request.Changes = p.changes()
	return &p.Plan, nil
}

// readSettings imports all files but the accounting ones. Whenever it finds new bad settings of the old scheduler, it
// starts again without them, so that they have no effect on the plan.
func readSettings(site Site, files Files) (*planner, error) {
	badSettings := map[Source]error{}
	for {
		p, err := newPlanner(site, files, badSettings)
		if err != nil {
			return nil, err
		}
		known := len(badSettings)
		p.readDumps()
		p.importDefaultOrder()
		hasResourcesLine := p.readSchedConfig()
		p.readMaui()
		p.warnOfQueueHosts()
		p.importIgnoredResources(hasResourcesLine)
		if len(badSettings) == known {
			return p, nil
		}
	}
}

// addFinalNotes adds the notes that depend on the plan as a whole.
func (p *planner) addFinalNotes() {
	if p.Request.NextJob == 0 && len(p.files.Qmgr) > 0 {
		p.note("These files do not give the last job number. Add --accounting or --next-job. " +
			"Otherwise new jobs reuse old numbers, and may overwrite old output files.")
	}
	if p.fromOpenPBS() && p.site.Dialect != model.OpenPBS {
		p.note(`Set dialect = "openpbs" in purser.toml, ` +
			"so that the commands keep the layouts and exit codes of OpenPBS.")
	}
	for _, queue := range p.site.Queues {
		after := p.queues[queue.Name]
		if after == nil || queue.Counts.Total() == 0 {
			continue
		}
		if queue.Enabled && !after.Enabled || queue.Started && !after.Started {
			p.note("Queue %s has jobs, and the dump disables or stops it. To undo that, run qenable and qstart.",
				queue.Name)
		}
	}
	if fresh := p.unjoinedNodes(); len(fresh) > 0 {
		p.note("These nodes are down until their agents join: %s. "+
			"An agent may join with its short or its full host name.", model.NameRanges(fresh))
	}
}
