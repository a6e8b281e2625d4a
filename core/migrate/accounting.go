package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
	"purser/core/store/history"
)

// runKey identifies one run of a job, so that a record which is in two files counts once.
type runKey struct {
	id         string
	start, end model.Time
}

// accountingReader collects the runs in accounting files, and adds up their usage.
type accountingReader struct {
	*planner
	seen map[runKey]bool
	// billing has the rates that the cluster will have after the import.
	billing model.Billing
	// counted lists the resources that are read from the records.
	counted []resource.Definition
	// usage is the price of each fair share key's runs after decay, in core-seconds at the default rate.
	usage map[model.FairShareKey]float64
	// lastJob is the highest job number so far, or -1.
	lastJob int64
	// records counts the records that could be read.
	records int
	// firstErr is about the first line that is not a valid record, and firstErrSource says where that is.
	firstErr       error
	firstErrSource Source
}

// readAccounting takes the old runs, the initial fair share usage and the next job number from the accounting files.
func (p *planner) readAccounting() {
	if p.files.Accounting == nil {
		return
	}
	r := accountingReader{
		planner: p,
		seen:    map[runKey]bool{},
		usage:   map[model.FairShareKey]float64{},
		lastJob: -1,
		billing: p.policy.Billing(),
	}
	r.counted = countedResources(&r.billing, p.catalog)
	files := 0
	for file, err := range p.files.Accounting {
		if err != nil {
			p.fileErrors = append(p.fileErrors, err)
			return
		}
		r.readFile(file)
		files++
	}
	if r.records == 0 && r.firstErr != nil {
		p.current = r.firstErrSource
		p.rejectFile(r.firstErr)
	}
	p.beginFile("accounting")
	if files == 0 {
		p.rejectFile(errors.New("no accounting files were found; check the path given with --accounting"))
		return
	}
	total := 0.0
	byText := func(a, b model.FairShareKey) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, key := range slices.SortedFunc(maps.Keys(r.usage), byText) {
		coreSeconds := min(r.usage[key], model.MaxCoreSeconds)
		p.Request.Usage = append(p.Request.Usage, api.NewImportedUsage(key, coreSeconds))
		total += coreSeconds
	}
	p.current.Setting = model.Plural(len(r.seen), "run") + " in " + model.Plural(files, "file")
	unit := "core-hours"
	if len(r.billing.Rates)+len(r.billing.QueueFactors)+len(r.billing.QoSFactors) > 0 {
		unit = "credits"
	}
	p.carried("Fair share starts with their usage, which is %.0f %s after decay. "+
		"This replaces the usage from any earlier import. "+
		"Reports include each run once, priced at the cluster's rates. No budget is charged.",
		total/3600, unit)
	p.Request.NextJob = max(p.Request.NextJob, r.lastJob+1)
	if r.lastJob >= 0 {
		p.current.Setting = fmt.Sprintf("highest job number %d", r.lastJob)
		p.carried("New jobs get higher numbers. An import never lowers the next job number.")
	}
}

// readFile reads one file. It skips and reports damaged records, because one that a crash cut short must not hold
// up a migration.
func (r *accountingReader) readFile(file File) {
	r.beginFile(file.Name)
	text, err := pbstext.Clean(file.Text)
	if err != nil {
		r.current.Setting = "the whole file"
		r.reportDamage(err)
		return
	}
	var first error
	number := 0
	damaged := 0
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		err := r.readRecord(strings.TrimSpace(string(line)))
		if err == nil {
			r.records++
			continue
		}
		damaged++
		if first == nil {
			first = err
			r.current.Line = number
		}
	}
	r.current.Setting = model.Plural(damaged, "damaged record")
	if damaged > 0 {
		r.reportDamage(first)
	}
}

// reportDamage lists the current file's damaged records as unsupported. first is the error of the first one.
func (r *accountingReader) reportDamage(first error) {
	if r.firstErr == nil {
		r.firstErr = first
		r.firstErrSource = r.current
	}
	r.unsupported("Not counted in fair share or reports: %v", first)
}

// readRecord notes a record's job number, and adds the run if the record is of its end or requeue.
func (r *accountingReader) readRecord(text string) error {
	line, err := history.ReadLine(text)
	if err != nil {
		return errors.New("the line is not an accounting record, such as 12/25/2026 16:27:06;E;7.head;user=alice")
	}
	// Reservations, whose ids begin with R, S or M, take their numbers from the same sequence as jobs.
	numbered := strings.TrimLeft(line.ID, "RSM")
	digits := strings.TrimSuffix(numbered, strings.TrimLeft(numbered, "0123456789"))
	if number, err := strconv.ParseInt(digits, 10, 47); err == nil {
		r.lastJob = max(r.lastJob, number)
	}
	// The record of a whole array repeats those of its members.
	if line.Kind != model.JobEnded && line.Kind != model.JobRequeued || strings.Contains(line.ID, "[]") {
		return nil
	}
	record := runRecord(line.Fields())
	// TORQUE records no times for a run that is requeued, and a job may end without having started.
	start := record["start"]
	if start == "0" || start == "" && (line.Kind == model.JobRequeued || record["end"] != "") {
		return nil
	}
	run, err := record.run(line.ID, line.Kind)
	if err != nil {
		return err
	}
	return r.addRun(run, record)
}

// addRun prices a run, and adds it to the runs for reports and to fair share, unless it has been seen before.
func (r *accountingReader) addRun(run *api.ImportedRun, record runRecord) error {
	key := runKey{id: strings.Clone(run.Job), start: run.Started, end: run.Ended}
	if r.seen[key] {
		return nil
	}
	options := model.Options{Group: run.Group, Account: run.Account, Queue: run.Queue}
	spec := &model.Spec{Owner: run.User, Options: options}
	qos := cmp.Or(record.name("Resource_List."+resource.QoS), r.policy.DefaultQoS(spec))
	spec.Resources = resource.List{{Name: resource.QoS, Type: resource.String, Text: qos}}
	r.price(run, record, r.billing.RatesFor(spec, r.catalog))
	if err := cmp.Or(run.Check(), model.CheckText(run.User+run.Group+run.Account+run.Queue+qos)); err != nil {
		return err
	}
	r.seen[key] = true
	r.addUsage(spec.FairShareKey(), run)
	return r.Runs.add(run)
}

// price gives a run its nodes, and the price of what it kept on them.
func (r *accountingReader) price(run *api.ImportedRun, record runRecord, rates model.Rates) {
	kept, memAsked := r.allocationOf(record)
	run.MemAsked = memAsked
	for _, node := range kept.nodes {
		run.Nodes = append(run.Nodes, api.ImportedNode(model.NewNodeShare(node.Node, node.Amounts, rates)))
	}
	total := resource.Bundle{}.With(resource.NodeCount, int64(len(kept.nodes)))
	for _, d := range r.counted {
		total = total.With(d.Name, kept.total(d.Name))
	}
	run.Price = rates.Hourly(total).Over(run.WallMillis).Float()
}

// addUsage adds what decay has left of a run's price to a fair share key.
func (r *accountingReader) addUsage(key model.FairShareKey, run *api.ImportedRun) {
	if run.Ended == run.Started {
		return
	}
	// This is the integral of the exponential decay over the run, through which its price is spread evenly.
	now := model.At(r.site.Now)
	meanLife := float64(r.policy.FairShare.HalfLife) / math.Ln2
	remaining := func(at model.Time) float64 { return math.Exp(-float64(max(now-at, 0)) / 1000 / meanLife) }
	hours := float64(run.Ended-run.Started) / 3_600_000
	r.usage[key] += run.Price / hours * meanLife * (remaining(run.Ended) - remaining(run.Started))
}
