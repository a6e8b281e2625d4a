package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"purser/core/config"
	"purser/core/dialect/pbstext"
)

// planner holds the plan so far, and the cluster's settings as that plan would leave them.
type planner struct {
	Plan
	*objects
	site  Site
	files Files
	// policy points to Plan.Scheduler.
	policy *config.Scheduler

	// current is the setting that is being imported. Verdicts are recorded for it.
	current Source
	// currentNode is the node that the current setting belongs to, if any.
	currentNode string
	// nodeItems holds the index in Items of each item about nodes, so that nodes with the same setting share one.
	nodeItems map[nodeItemKey]int
	// fileOrder lists the files in the order in which they were read, which is that of the final items.
	fileOrder []string
	// schedOptions collects the options of OpenPBS's scheduler, from both the dumps and sched_config.
	schedOptions []schedOption
	// queueDepths collects the queues' own backfill depths, whose effect depends on those options.
	queueDepths []queueDepth
	// isOpenPBS and isTorque are true once the files have shown a sign of that system.
	isOpenPBS, isTorque bool
	// redefined lists the resources that the old site defined itself, and that are built into Purser.
	redefined []string
	// offered lists the label resources, such as arch, that some node has a value for.
	offered []string

	// fileErrors are the errors that make a whole file unusable, and so end the import.
	fileErrors []error
	// schedSetting is the setting of the old scheduler that is being imported, if any. See fail.
	schedSetting Source
	// badSettings holds the scheduler's settings that have failed. It is kept from one round of planning to the next.
	badSettings map[Source]error
	// lastFailed is the last setting to have failed that is not one of the scheduler's.
	lastFailed Source
	// firstUnreadable holds, for each file, the error of its first unreadable line.
	firstUnreadable map[string]error
}

// nodeItemKey holds what must be equal for several nodes to share one Item.
type nodeItemKey struct {
	file, setting string
	verdict       Verdict
	detail        string
}

// newPlanner returns a planner that starts from the site's settings, and leaves out the given bad ones.
func newPlanner(site Site, files Files, badSettings map[Source]error) (*planner, error) {
	// The policy is copied by way of its text, so that the plan shares no map with the site.
	policy, err := config.ReadScheduler(site.Scheduler.Text())
	if err != nil {
		return nil, err
	}
	p := &planner{
		objects:         newObjects(site),
		site:            site,
		files:           files,
		nodeItems:       map[nodeItemKey]int{},
		isOpenPBS:       cmp.Or(files.SchedConfig, files.ResourceGroup, files.Holidays, files.DedicatedTime) != nil,
		isTorque:        files.Maui != nil,
		badSettings:     badSettings,
		firstUnreadable: map[string]error{},
	}
	p.Scheduler = policy
	p.policy = &p.Scheduler
	p.Request.NextJob = files.NextJob
	return p, nil
}

// beginFile makes a file the current one.
func (p *planner) beginFile(name string) {
	p.current = Source{File: name}
	if !slices.Contains(p.fileOrder, name) {
		p.fileOrder = append(p.fileOrder, name)
	}
}

// settingLines begins a file, and returns its lines without their comments. It leaves out lines that are then
// empty.
func (p *planner) settingLines(file *File) (lines []pbstext.Line) {
	p.beginFile(file.Name)
	all, err := pbstext.Lines(file.Text)
	if err != nil {
		p.rejectFile(err)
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

// addItem records a verdict on the current setting. A setting that has failed is not also listed as carried over.
func (p *planner) addItem(verdict Verdict, format string, args ...any) {
	if verdict == Carried && p.current == p.lastFailed {
		return
	}
	item := Item{Source: p.current, Verdict: verdict, Detail: fmt.Sprintf(format, args...)}
	item.Restricts = verdict == Unsupported && p.current.restricts
	if p.currentNode == "" {
		p.Items = append(p.Items, item)
		return
	}
	key := nodeItemKey{file: item.File, setting: item.Setting, verdict: verdict, detail: item.Detail}
	if _, seen := p.nodeItems[key]; !seen {
		p.nodeItems[key] = len(p.Items)
		item.Nodes = []string{p.currentNode}
		p.Items = append(p.Items, item)
		return
	}
	shared := &p.Items[p.nodeItems[key]]
	shared.Restricts = shared.Restricts || item.Restricts
	if shared.Nodes[len(shared.Nodes)-1] != p.currentNode {
		shared.Nodes = append(shared.Nodes, p.currentNode)
	}
}

// carried records that the current setting is carried over. The text says what it becomes.
func (p *planner) carried(format string, args ...any) { p.addItem(Carried, format, args...) }

// notNeeded records that Purser does not need the current setting. The text says why.
func (p *planner) notNeeded(format string, args ...any) { p.addItem(NotNeeded, format, args...) }

// unsupported records that the current setting cannot be carried over. The text gives the nearest alternative.
func (p *planner) unsupported(format string, args ...any) { p.addItem(Unsupported, format, args...) }

func (p *planner) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// rule gives a fixed verdict and explanation to some settings. names is a list of patterns for matchesAny.
type rule struct {
	verdict       Verdict
	names, detail string
}

// applyRules gives the current setting the verdict of the first rule that matches name, and reports whether one
// did.
func (p *planner) applyRules(rulings []rule, name string) bool {
	for _, r := range rulings {
		if matchesAny(r.names, name) {
			p.addItem(r.verdict, "%s", r.detail)
			return true
		}
	}
	return false
}
