package migrate

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"purser/core/api"
	"purser/core/dialect"
	"purser/core/model"
	"purser/core/model/resource"
)

// runRecord is the fields of an E or R record.
type runRecord map[string]string

// name returns a field that holds a name. Purser's own files percent-encode those. A value with a space was in
// OpenPBS's quotes, and is not encoded. Old files need not be UTF-8.
func (r runRecord) name(field string) string {
	text := r[field]
	if !strings.Contains(text, " ") {
		text = dialect.DecodeAccounting(text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// time returns a field that is in seconds since 1970. ok is false if it is missing or malformed.
func (r runRecord) time(field string) (_ model.Time, ok bool) {
	seconds, err := strconv.ParseUint(r[field], 10, 39)
	return model.Time(0).Plus(int64(seconds)), err == nil
}

// amount returns a field's amount, or nil if the field is missing or malformed.
func (r runRecord) amount(field string, t resource.Type) *int64 {
	text, found := r[field]
	if !found {
		return nil
	}
	amount, ok := parseAmount(text, t)
	if !ok {
		return nil
	}
	return &amount
}

// parseAmount reads an amount of a resource. It caps an absurd one, so that no sum of a record's amounts overflows.
func parseAmount(text string, t resource.Type) (amount int64, ok bool) {
	if t == resource.Long {
		// Each record has several of these, and Type.Parse is much slower.
		count, err := strconv.ParseUint(text, 10, 63)
		return min(int64(count), maxCount), err == nil
	}
	value, err := t.Parse("", text)
	return min(value.Amount, maxAmount), err == nil
}

// run returns what the record says of a run, apart from its nodes and its price.
func (r runRecord) run(id string, kind model.EntryKind) (*api.ImportedRun, error) {
	started, hasStart := r.time("start")
	ended, hasEnd := r.time("end")
	if !hasStart || !hasEnd || ended < started || r["user"] == "" {
		return nil, errors.New("the record has no valid user, start time or end time")
	}
	run := &api.ImportedRun{
		Job:        strings.ToValidUTF8(id, "\uFFFD"),
		Started:    started,
		Ended:      ended,
		User:       r.name("user"),
		Group:      r.name("group"),
		Account:    r.name("account"),
		Queue:      r.name("queue"),
		Requeued:   kind == model.JobRequeued,
		Failed:     kind == model.JobEnded && cmp.Or(r["Exit_status"], "0") != "0",
		WallMillis: int64(ended - started),
		MemUsed:    r.amount("resources_used.mem", resource.Size),
	}
	if project := r.name("project"); project != dialect.DefaultProject {
		run.Project = project
	}
	for _, field := range []string{"etime", "qtime", "ctime"} {
		if eligible, ok := r.time(field); ok && eligible > 0 {
			run.WaitedMillis = int64(max(started-eligible, 0))
			break
		}
	}
	// The walltime used leaves out the time for which the job was suspended.
	if seconds := r.amount("resources_used.walltime", resource.Duration); seconds != nil {
		run.WallMillis = min(run.WallMillis, *seconds*1000)
	}
	if seconds := r.amount("resources_used.cput", resource.Duration); seconds != nil {
		run.CPUMillis = new(*seconds * 1000)
	}
	return run, nil
}
