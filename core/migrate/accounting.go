package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/history"
	"purser/core/model"
	"purser/core/pbstext"
	"purser/core/resource"
)

// run is one run of a job, as its accounting record tells it.
type run struct {
	id         string
	start, end int64
}

// ledger adds up the runs of accounting files.
type ledger struct {
	*planner
	seen    map[run]bool
	use     map[model.Consumer]float64
	lastJob int64
	records int
	// damage is the first thing that is not a record, and damagedAt where it stands.
	damage     error
	damagedAt  Spot
	head, pair *regexp.Regexp
}

func (p *planner) readAccounting() {
	if p.files.Accounting == nil {
		return
	}
	l := ledger{planner: p, seen: map[run]bool{}, use: map[model.Consumer]float64{}, lastJob: -1,
		head: regexp.MustCompile(`^\d\d/\d\d/\d{4} [\d:.]+;(\w);([^;]*);`), pair: regexp.MustCompile(`(?:^| )([A-Za-z_][\w.]*)=("[^"]*"|'[^']*'|\S*)`)}
	var names []string
	for file, err := range p.files.Accounting {
		if err != nil {
			p.problems = append(p.problems, err)
			return
		}
		l.readFile(file)
		names = append(names, file.Name)
	}
	if l.records == 0 && l.damage != nil {
		p.at = l.damagedAt
		p.refuse(l.damage)
	}
	if p.open("accounting"); len(names) == 0 {
		p.refuse(errors.New("there is no file"))
		return
	}
	for _, consumer := range slices.SortedFunc(maps.Keys(l.use), func(a, b model.Consumer) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		p.Request.Usage = append(p.Request.Usage, api.Usage{Consumer: consumer, CoreSeconds: min(l.use[consumer], model.MaxCoreSeconds)})
	}
	total := 0.0
	for _, use := range p.Request.Usage {
		total += use.CoreSeconds
	}
	p.at.Setting = model.Plural(len(l.seen), "run") + " in " + model.Plural(len(names), "file")
	p.carry("fair share starts from their %.0f core-hours after decay, in place of what an earlier import brought", total/3600)
	if p.Request.NextJob = max(p.Request.NextJob, l.lastJob+1); l.lastJob >= 0 {
		p.at.Setting = fmt.Sprintf("job %d", l.lastJob)
		p.carry("job numbers go on after it, and never go back")
	}
}

// readFile passes over a damaged record, because one that a crash cut short must not hold up a migration.
func (l *ledger) readFile(file File) {
	l.open(file.Name)
	text, err := pbstext.Clean(file.Text)
	if err != nil {
		l.at.Setting = "the whole file"
		l.damaged(err)
		return
	}
	var first error
	number, damaged := 0, 0
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := l.readRecord(strings.TrimSpace(string(line))); err == nil {
			l.records++
		} else if damaged++; first == nil {
			first, l.at.Line = err, number
		}
	}
	if l.at.Setting = model.Plural(damaged, "damaged record"); damaged > 0 {
		l.damaged(first)
	}
}

func (l *ledger) damaged(first error) {
	if l.damage == nil {
		l.damage, l.damagedAt = first, l.at
	}
	l.lack("left out of fair share: %v", first)
}

func (l *ledger) readRecord(line string) error {
	head := l.head.FindStringSubmatch(line)
	if head == nil {
		return errors.New("it is not an accounting record, such as 12/25/2026 16:27:06;E;7.head;user=alice")
	}
	kind, id := head[1], head[2]
	// Reservations share the jobs' numbers.
	digits := strings.TrimLeft(id, "RSM")
	if number, err := strconv.ParseInt(digits[:len(digits)-len(strings.TrimLeft(digits, "0123456789"))], 10, 47); err == nil {
		l.lastJob = max(l.lastJob, number)
	}
	// The record of a whole array repeats those of its members.
	if kind != "E" && kind != "R" || strings.Contains(id, "[]") {
		return nil
	}
	fields := map[string]string{}
	for _, pair := range l.pair.FindAllStringSubmatch(line[len(head[0]):], -1) {
		if _, repeated := fields[pair[1]]; !repeated {
			fields[pair[1]] = fieldValue(pair[2])
		}
	}
	// TORQUE says nothing of a run that is requeued, and a job may end without having started.
	if start := fields["start"]; start == "0" || start == "" && (kind == "R" || fields["end"] != "") {
		return nil
	}
	return l.charge(id, fields)
}

// fieldValue undoes OpenPBS's quotes, or else the encoding of Purser's own files.
func fieldValue(text string) string {
	if unquoted := strings.Trim(text, `"'`); unquoted != text {
		return unquoted
	}
	return history.Decode(text)
}

func (l *ledger) charge(id string, fields map[string]string) error {
	start, startErr := strconv.ParseInt(fields["start"], 10, 40)
	end, endErr := strconv.ParseInt(fields["end"], 10, 40)
	c := model.Consumer{User: fields["user"], Group: fields["group"], Account: fields["account"], Queue: fields["queue"], QoS: fields["Resource_List.qos"]}
	if cmp.Or(startErr, endErr) != nil || end < start || start < 0 || c.User == "" {
		return errors.New("it lacks a user, a start or an end")
	} else if err := model.CheckText(c.User + c.Group + c.Account + c.Queue + c.QoS); err != nil {
		return err
	}
	if key := (run{strings.Clone(id), start, end}); !l.seen[key] {
		c.QoS = cmp.Or(c.QoS, l.policy.DefaultQoS(&model.Spec{Owner: c.User, Options: model.Options{Group: c.Group, Account: c.Account, Queue: c.Queue}}))
		// What a meter would read now, had it run from the start to the end.
		now, meanLife := l.site.Now.Unix(), float64(l.policy.FairShare.HalfLife)/math.Ln2
		left := func(at int64) float64 { return math.Exp(-float64(max(now-at, 0)) / meanLife) }
		l.seen[key] = true
		l.use[c] += float64(coresOf(fields)) * meanLife * (left(end) - left(start))
	}
	return nil
}

// coresOf reads exec_host, in which OpenPBS writes n1/0*8, TORQUE n1/0-3,6 and old TORQUE n1/0+n1/1.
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
	// TORQUE gives ncpus=4 one slot, and Maui books four.
	asked, _ := strconv.ParseUint(fields["Resource_List.ncpus"], 10, 24)
	// Purser's own files also say what a job kept from others.
	kept, _ := strconv.ParseUint(fields["resources_kept.ncpus"], 10, 24)
	return min(max(cores, int64(asked), int64(kept), 1), most)
}
