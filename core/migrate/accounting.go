package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/dialect/pbstext"
	"purser/core/model"
	"purser/core/model/resource"
)

// runKey identifies one run of a job, so that a record which is in two files counts once.
type runKey struct {
	id         string
	start, end int64
}

// accountingReader adds up the usage in accounting files.
type accountingReader struct {
	*planner
	seen map[runKey]bool
	// usage is the core-seconds of each fair share key, after decay.
	usage map[model.FairShareKey]float64
	// lastJob is the highest job number so far, or -1.
	lastJob int64
	// records counts the records that could be read.
	records int
	// firstErr is about the first line that is not a valid record, and firstErrSource says where that is.
	firstErr       error
	firstErrSource Source
	// prefixPattern matches a record's time, type and id. fieldPattern matches one NAME=VALUE after those.
	prefixPattern, fieldPattern *regexp.Regexp
}

// readAccounting takes the initial fair share usage and the next job number from the accounting files.
func (p *planner) readAccounting() {
	if p.files.Accounting == nil {
		return
	}
	r := accountingReader{
		planner:       p,
		seen:          map[runKey]bool{},
		usage:         map[model.FairShareKey]float64{},
		lastJob:       -1,
		prefixPattern: regexp.MustCompile(`^\d\d/\d\d/\d{4} [\d:.]+;(\w);([^;]*);`),
		fieldPattern:  regexp.MustCompile(`(?:^| )([A-Za-z_][\w.]*)=("[^"]*"|'[^']*'|\S*)`),
	}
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
	p.carried("Fair share starts with their usage, which is %.0f core-hours after decay. "+
		"This replaces the usage from any earlier import.",
		total/3600)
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
	r.unsupported("Not counted in fair share: %v", first)
}

// readRecord notes a record's job number, and charges the run if the record is of its end or requeue.
func (r *accountingReader) readRecord(line string) error {
	head := r.prefixPattern.FindStringSubmatch(line)
	if head == nil {
		return errors.New("the line is not an accounting record, such as 12/25/2026 16:27:06;E;7.head;user=alice")
	}
	kind := head[1]
	id := head[2]
	// Reservations, whose ids begin with R, S or M, take their numbers from the same sequence as jobs.
	numbered := strings.TrimLeft(id, "RSM")
	digits := strings.TrimSuffix(numbered, strings.TrimLeft(numbered, "0123456789"))
	if number, err := strconv.ParseInt(digits, 10, 47); err == nil {
		r.lastJob = max(r.lastJob, number)
	}
	// The record of a whole array repeats those of its members.
	if kind != "E" && kind != "R" || strings.Contains(id, "[]") {
		return nil
	}
	fields := map[string]string{}
	for _, pair := range r.fieldPattern.FindAllStringSubmatch(line[len(head[0]):], -1) {
		if _, repeated := fields[pair[1]]; !repeated {
			fields[pair[1]] = fieldValue(pair[2])
		}
	}
	// TORQUE records no times for a run that is requeued, and a job may end without having started.
	if start := fields["start"]; start == "0" || start == "" && (kind == "R" || fields["end"] != "") {
		return nil
	}
	return r.charge(id, fields)
}

// fieldValue removes OpenPBS's quotes from a value or, if it has none, decodes it as Purser's own files encode it.
func fieldValue(text string) string {
	if unquoted := strings.Trim(text, `"'`); unquoted != text {
		return unquoted
	}
	return dialect.DecodeAccounting(text)
}

// charge adds a run's decayed usage to its fair share key, unless the run has been seen before.
func (r *accountingReader) charge(id string, fields map[string]string) error {
	start, startErr := strconv.ParseInt(fields["start"], 10, 40)
	end, endErr := strconv.ParseInt(fields["end"], 10, 40)
	c := model.FairShareKey{
		User:    fields["user"],
		Group:   fields["group"],
		Account: fields["account"],
		Queue:   fields["queue"],
		QoS:     fields["Resource_List.qos"],
	}
	if startErr != nil || endErr != nil || end < start || start < 0 || c.User == "" {
		return errors.New("the record has no valid user, start time or end time")
	}
	if err := model.CheckText(c.User + c.Group + c.Account + c.Queue + c.QoS); err != nil {
		return err
	}
	key := runKey{id: strings.Clone(id), start: start, end: end}
	if r.seen[key] {
		return nil
	}
	r.seen[key] = true
	if c.QoS == "" {
		options := model.Options{Group: c.Group, Account: c.Account, Queue: c.Queue}
		c.QoS = r.policy.DefaultQoS(&model.Spec{Owner: c.User, Options: options})
	}
	// This is the integral of the exponential decay over the run: what is left of its usage today.
	now := r.site.Now.Unix()
	meanLife := float64(r.policy.FairShare.HalfLife) / math.Ln2
	remaining := func(at int64) float64 { return math.Exp(-float64(max(now-at, 0)) / meanLife) }
	r.usage[c] += float64(coresOf(fields)) * meanLife * (remaining(end) - remaining(start))
	return nil
}

// coresOf returns the number of cores that a run held. In exec_host, OpenPBS writes n1/0*8, TORQUE n1/0-3,6 and old
// TORQUE n1/0+n1/1.
func coresOf(fields map[string]string) (cores int64) {
	const most = 1 << 24
	for part := range strings.SplitSeq(fields["exec_host"], "+") {
		_, slots, _ := strings.Cut(part, "/")
		if _, count, repeated := strings.Cut(slots, "*"); repeated {
			n, _ := strconv.ParseUint(count, 10, 24)
			cores += int64(n)
		} else if set, err := resource.ParseSet(slots); err == nil {
			cores += int64(set.Len())
		}
	}
	// For ncpus=4, TORQUE shows one slot although Maui allocates four.
	asked, _ := strconv.ParseUint(fields["Resource_List.ncpus"], 10, 24)
	// Purser's own files also record how many cores a job kept other jobs from using.
	kept, _ := strconv.ParseUint(fields["resources_kept.ncpus"], 10, 24)
	return min(max(cores, int64(asked), int64(kept), 1), most)
}
