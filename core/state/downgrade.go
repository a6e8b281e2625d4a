package state

import (
	"reflect"
	"strconv"
	"strings"

	"purser/core/model"
)

// A stored field that an older format lacks has a struct tag that names the format which added it:
//
//	since:"3"            a command that sets the field is refused until the format level is 3
//	since:"3,optional"   the field is left out until then, and the command does what it did in format 2
//
// A test compares the fields that have no such tag with the list of those that format 2 was released with.
const sinceTag = "since"

// CommandForFormat returns a copy of a command that heads of an older format can read and apply. It refuses a command
// that would lose its meaning.
func CommandForFormat(c Command, format int) (Command, error) {
	d := downgrader{format: format, neededFormat: operationFormat(c.Op)}
	downgraded := d.copyOf(reflect.ValueOf(c)).Interface().(Command)
	if d.neededFormat > format {
		return c, model.Errorf(model.Unsupported, "the request needs format %d, "+
			"which the cluster uses once every head is upgraded; purser heads shows their versions", d.neededFormat)
	}
	return downgraded, nil
}

// operationFormat returns the first format that has an operation.
func operationFormat(op Operation) int {
	switch op.(type) {
	case *MailSent, *SetBilling, *ChangeBudget, *ImportRuns, *SetBan, *SetIdleJobs,
		*SetIneligible, *SetHookDrain, *EndPostponement, *SetSuspicion, *ListFailedJobs, *PublishPolicy,
		*RotateAuthority, *ConfirmAuthority, *ReplaceToken:
		return 3
	}
	return OldestFormat
}

// RecordForFormat returns a copy of a snapshot's record that heads of an older format can read. It loses nothing if the
// state is at that format level.
func RecordForFormat(r Record, format int) Record {
	if r.Job != nil {
		r.Job = withoutMetDependencies(*r.Job)
	}
	d := downgrader{format: format}
	return d.copyOf(reflect.ValueOf(r)).Interface().(Record)
}

// withoutMetDependencies drops the dependencies that have been met, which format 2 has no way to mark.
func withoutMetDependencies(job model.Job) *model.Job {
	job.Depends = job.Unmet()
	job.Met = nil
	return &job
}

// downgrader copies stored values without what a format lacks. It is slow, and is used only until every head has been
// upgraded.
type downgrader struct {
	format int
	// neededFormat is the newest format of a field that was set and is not optional.
	neededFormat int
}

// copyOf returns a deep copy of a value, with holds and comments in the form that format 2 has.
func (d *downgrader) copyOf(value reflect.Value) reflect.Value {
	if value.IsZero() {
		return value
	}
	switch typed := value.Interface().(type) {
	case model.Holds:
		return reflect.ValueOf(typed.PBSHoldTypes())
	case model.Comment:
		return reflect.ValueOf(model.Comment{Text: typed.String()})
	}
	switch value.Kind() {
	case reflect.Interface:
		return d.copyOf(value.Elem())
	case reflect.Pointer:
		copied := reflect.New(value.Type().Elem())
		copied.Elem().Set(d.copyOf(value.Elem()))
		return copied
	case reflect.Slice:
		copied := reflect.MakeSlice(value.Type(), value.Len(), value.Len())
		for i := range value.Len() {
			copied.Index(i).Set(d.copyOf(value.Index(i)))
		}
		return copied
	case reflect.Struct:
		return d.copyOfStruct(value)
	}
	return value
}

func (d *downgrader) copyOfStruct(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	for i := range value.NumField() {
		field := value.Type().Field(i)
		if !field.IsExported() || value.Field(i).IsZero() {
			continue
		}
		since, isOptional := addedIn(field)
		if since <= d.format {
			copied.Field(i).Set(d.copyOf(value.Field(i)))
			continue
		}
		copied.Field(i).SetZero()
		if !isOptional {
			d.neededFormat = max(d.neededFormat, since)
		}
	}
	return copied
}

// addedIn reads a field's since tag. The format is zero if the field has none.
func addedIn(field reflect.StructField) (format int, isOptional bool) {
	number, isOptional := strings.CutSuffix(field.Tag.Get(sinceTag), ",optional")
	format, _ = strconv.Atoi(number)
	return format, isOptional
}
