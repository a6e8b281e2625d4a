// Package migrate reads the files of TORQUE, Maui and OpenPBS, and works out what
// would give a cluster the same policy. It changes nothing itself.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"purser/core/api"
	"purser/core/config"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

// File is one that a site has saved.
type File struct {
	Name string
	Text []byte
}

// Files is what is to be imported. Any may be left out.
type Files struct {
	Qmgr, Nodes                      []File
	Maui, SchedConfig, ResourceGroup *File
	// Accounting gives one file at a time, because together they may not fit in memory.
	Accounting iter.Seq2[File, error]
	// NextJob, if set, is the least number that a new job may have.
	NextJob int64
}

// Site is the cluster as it is.
type Site struct {
	Server    model.ServerStatus
	Queues    []model.QueueStatus
	Nodes     []model.NodeStatus
	Catalog   resource.Catalog
	Scheduler config.Scheduler
	Dialect   model.Dialect
	Now       time.Time
}

// NewSite is a cluster that has just been founded.
func NewSite(name string, now time.Time) Site {
	return Site{Server: model.ServerStatus{Server: model.Server{Name: name, Scheduling: true, DefaultQueue: firstQueue}}, Scheduler: config.DefaultScheduler(),
		Queues: []model.QueueStatus{{Queue: model.Queue{Name: firstQueue, Enabled: true, Started: true}}}, Dialect: model.Torque, Now: now}
}

// Verdict is what becomes of a setting.
type Verdict string

// Every setting gets one of these.
const (
	Carried     Verdict = "carried over"
	NotNeeded   Verdict = "not needed"
	Unsupported Verdict = "unsupported"
)

// Spot is a setting, and where it stands.
type Spot struct {
	File string `json:"file,omitempty"`
	// Line is zero for what follows from a file as a whole.
	Line    int    `json:"line,omitempty"`
	Setting string `json:"setting"`
	// restricts is true if the setting restricts access or placement.
	restricts bool
}

// Place is such as maui.cfg:12.
func (s Spot) Place() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

// Item is the fate of one setting.
type Item struct {
	Spot
	// Nodes are all that have the setting. Line is then that of the first.
	Nodes   []string `json:"nodes,omitempty"`
	Verdict Verdict  `json:"verdict"`
	// Detail is what it becomes, why it is not needed, or the nearest alternative.
	Detail string `json:"detail,omitempty"`
	// Restricts is true if it is unsupported, and kept some jobs out of the cluster or off some nodes.
	Restricts bool `json:"restricts,omitempty"`
}

// Plan is all that an import would do.
type Plan struct {
	Items []Item
	// Notes are what the admin should know, or do by hand.
	Notes     []string
	Request   api.Import
	Scheduler config.Scheduler
}

// planner keeps the cluster as the settings so far would leave it.
type planner struct {
	Plan
	*objects
	site   Site
	files  Files
	policy *config.Scheduler
	// at is the setting in hand, and node the one that it belongs to.
	at       Spot
	node     string
	alike    map[[4]string]int
	order    []string
	problems []error
	// options are those of OpenPBS's scheduler, from whichever file.
	options []option
	// isOpenPBS and isTorque are true once the files have shown a sign of that system.
	isOpenPBS, isTorque bool
	// redefined is the resources that are built in here and were the site's own there. Some node has each of offered.
	redefined, offered []string

	// source is the scheduler's setting that is being taken, if any. mistakes has those that are to be left out.
	source   Spot
	mistakes map[Spot]error
	// failed is the last other setting that had a bad value.
	failed Spot
	// firstUnreadable has the first such line of each file.
	firstUnreadable map[string]error
}

// Make gives a plan, in which a bad line or value is one unsupported setting.
// It refuses only a file that cannot be used at all. Its error then has a line for each, with the cause.
func Make(site Site, files Files) (*Plan, error) {
	p, err := readSettings(site, files)
	if err != nil {
		return nil, err
	}
	p.readAccounting()
	p.conclude()
	if len(p.problems) > 0 {
		return nil, errors.Join(p.problems...)
	}
	if _, err := config.ReadScheduler(p.Scheduler.Text()); err != nil {
		_, cause, _ := strings.Cut(err.Error(), ": ")
		return nil, fmt.Errorf("the files do not go with the present [scheduler]: %s", cause)
	}
	slices.SortStableFunc(p.Items, func(a, b Item) int {
		return cmp.Or(slices.Index(p.order, a.File)-slices.Index(p.order, b.File), model.TrueFirst(a.Line > 0, b.Line > 0), a.Line-b.Line)
	})
	p.Request.Changes = p.changes()
	return &p.Plan, nil
}

// readSettings plans again and again, until a round finds no new mistake.
func readSettings(site Site, files Files) (*planner, error) {
	mistakes := map[Spot]error{}
	for {
		// By way of its text, so that the plan shares no map with the site.
		policy, err := config.ReadScheduler(site.Scheduler.Text())
		if err != nil {
			return nil, err
		}
		p := &planner{site: site, files: files, objects: newObjects(site), isTorque: files.Maui != nil,
			alike: map[[4]string]int{}, mistakes: mistakes, firstUnreadable: map[string]error{}}
		p.Scheduler, p.Request.NextJob = policy, files.NextJob
		p.policy = &p.Scheduler
		known := len(mistakes)
		p.isOpenPBS = files.SchedConfig != nil || files.ResourceGroup != nil
		p.readDumps()
		p.keepShippedOrder()
		hasResourcesLine := p.readSchedConfig()
		p.readMaui()
		p.warnOfQueueHosts()
		p.keepIgnored(hasResourcesLine)
		if len(mistakes) == known {
			return p, nil
		}
	}
}

func (p *planner) conclude() {
	if p.Request.NextJob == 0 && len(p.files.Qmgr) > 0 {
		p.note("No file says where the job numbers stand. Give --accounting or --next-job, or new jobs may overwrite the output of old ones.")
	}
	if p.fromOpenPBS() && p.site.Dialect != model.OpenPBS {
		p.note(`Set dialect = "openpbs" in purser.toml, so that the commands keep the layouts and exit codes of OpenPBS.`)
	}
	for _, queue := range p.site.Queues {
		if now := p.queues[queue.Name]; now != nil && queue.Counts.Total() > 0 && (queue.Enabled && !now.Enabled || queue.Started && !now.Started) {
			p.note("Queue %s has jobs, and the dump disables or stops it. qenable and qstart undo that.", queue.Name)
		}
	}
	if fresh := p.freshNodes(); len(fresh) > 0 {
		p.note("These nodes are down until their agents join, by short or full name: %s.", model.NameRanges(fresh))
	}
}

func (p *planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// lines gives those that are more than a comment, without their comments.
func (p *planner) lines(file *File) (lines []pbstext.Line) {
	p.open(file.Name)
	all, err := pbstext.Lines(file.Text)
	if err != nil {
		p.refuse(err)
	}
	for _, line := range all {
		text, _, _ := strings.Cut(line.Text, "#")
		line.Text = strings.TrimSpace(text)
		if !utf8.ValidString(text) {
			p.unreadable(line, pbstext.ErrNotUTF8)
		} else if line.Text != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (p *planner) open(name string) {
	if p.at = (Spot{File: name}); !slices.Contains(p.order, name) {
		p.order = append(p.order, name)
	}
}

func (p *planner) judge(verdict Verdict, format string, args ...any) {
	if verdict == Carried && p.at == p.failed {
		return
	}
	item := Item{Spot: p.at, Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
	item.Restricts = verdict == Unsupported && p.at.restricts
	if p.node != "" {
		key := [...]string{item.File, item.Setting, string(verdict), item.Detail}
		if i, seen := p.alike[key]; seen {
			p.Items[i].Restricts = p.Items[i].Restricts || item.Restricts
			if nodes := p.Items[i].Nodes; nodes[len(nodes)-1] != p.node {
				p.Items[i].Nodes = append(p.Items[i].Nodes, p.node)
			}
			return
		}
		p.alike[key], item.Nodes = len(p.Items), []string{p.node}
	}
	p.Items = append(p.Items, item)
}

func (p *planner) carry(format string, args ...any) { p.judge(Carried, format, args...) }
func (p *planner) skip(format string, args ...any)  { p.judge(NotNeeded, format, args...) }
func (p *planner) lack(format string, args ...any)  { p.judge(Unsupported, format, args...) }

// ruling is the verdict on settings that need no more thought. The names may have stars.
type ruling struct {
	verdict       Verdict
	names, detail string
}

// rule tells whether the rulings know a name.
func (p *planner) rule(rulings []ruling, name string) bool {
	for _, r := range rulings {
		if matches(r.names, name) {
			p.judge(r.verdict, "%s", r.detail)
			return true
		}
	}
	return false
}

// update changes an entry of a map that may still be nil.
func update[V any](entries *map[string]V, name string, change func(*V)) {
	if *entries == nil {
		*entries = map[string]V{}
	}
	entry := (*entries)[name]
	change(&entry)
	(*entries)[name] = entry
}

func include(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}

// words splits a list at spaces and at any of some separators.
func words(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(separators, r) })
}

func parseSwitch(text string) (bool, error) {
	if strings.EqualFold(text, "on") || strings.EqualFold(text, "off") {
		return strings.EqualFold(text, "on"), nil
	}
	return resource.ParseBool(text)
}

func pick[T any](condition bool, ifTrue, ifFalse T) T {
	if condition {
		return ifTrue
	}
	return ifFalse
}
