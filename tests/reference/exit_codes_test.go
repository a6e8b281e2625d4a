package reference

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"purser/core/dialect"
	"purser/core/model"
)

// dialects are those that get a column. Cplant's codes are TORQUE's.
var dialects = []model.Dialect{model.Torque, model.OpenPBS}

// refusalMeaning says when a command fails with an error code.
type refusalMeaning struct {
	code    model.Code
	meaning string
}

var refusalMeanings = []refusalMeaning{
	{model.Unavailable, "The head cannot be reached"},
	{model.Busy, "The user has made too many requests at once"},
	{model.Forbidden, "The user is not authorised to do this"},
	{model.BadUser, "The job may not run as this user"},
	{model.BadGroup, "The job may not run as this group"},

	{model.BadJobID, "A job id is malformed"},
	{model.UnknownJob, "There is no such job"},
	{model.JobFinished, "The job has finished"},
	{model.WrongState, "The job is in the wrong state for this"},
	{model.WhileRunning, "This cannot be changed while the job runs"},
	{model.NotRerunnable, "The job is not rerunnable"},
	{model.NotHeld, "The job has no such hold"},
	{model.NoChange, "The command would change nothing"},
	{model.BadSignal, "There is no such signal"},
	{model.CannotRun, "`qrun` cannot start the job now"},

	{model.UnknownQueue, "There is no such queue"},
	{model.NoDefaultQueue, "The job names no queue, and there is no default queue"},
	{model.QueueDisabled, "The queue is disabled"},
	{model.RouteOnly, "The queue takes only routed jobs"},
	{model.NoRoute, "No destination of the routing queue accepts the job"},
	{model.QueueFull, "Too many jobs are queued in all"},
	{model.UserQueueFull, "Too many jobs are queued for one user, group or the like"},
	{model.ResourceQuota, "The queued jobs would request too much of a resource"},
	{model.OverBudget, "The job's account has no budget, or too few credits"},
	{model.OverLimit, "The request is over a limit, or could never fit the cluster"},
	{model.TooLarge, "The script, the environment or another part of the request is too large"},
	{model.Rejected, "A hook rejected the job"},

	{model.UnknownResource, "There is no such resource"},
	{model.UnknownAttribute, "There is no such attribute"},
	{model.UnknownNode, "There is no such node"},
	{model.BadValue, "A value is illegal"},
	{model.Unsupported, "The feature is not supported"},
	{model.ReadOnly, "The resource is read-only"},
	{model.BadSyntax, "`nodes=`, `select=` or another value is malformed"},
	{model.TwoLayouts, "The request mixes two ways to give its layout, such as `nodes=` and `select=`"},
	{model.NotInChunk, "A resource is not allowed in a chunk of `select=`"},
	{model.BadDependency, "A dependency is invalid"},
	{model.BadArray, "An array's range is invalid"},
	{model.ArrayTooLarge, "The array is too large"},
	{model.NotAnArray, "The option applies only to a whole array"},
	{model.WholeArray, "One subjob cannot be changed without the rest of its array"},

	{model.UnknownReservation, "There is no such reservation"},
	{model.BadTime, "A reservation's times are invalid"},
	{model.BadRule, "A reservation's recurrence rule is invalid"},
}

// ending is one way in which a job or a run can end.
type ending struct {
	cause   model.Cause
	meaning string
}

// jobEndings are the causes, other than the script's own end, that finish a job.
var jobEndings = []ending{
	{model.Stopped, "The job was deleted while it ran, as by `qdel`"},
	{model.OverWalltime, "The job ran out of walltime"},
	{model.OverMemory, "The job ran out of memory"},
	{model.OverCPUTime, "The job ran out of CPU time"},
	{model.BadShell, "The shell could not be run"},
	{model.BadLaunch, "The prologue aborted the job, or its `-d` directory or a `stagein` file was missing"},
	{model.Lost, "The job was lost, and could not be run again"},
	{model.DependencyFailed, "The job never ran, because a dependency could not be met"},
}

// runEndings are the causes after which the job is requeued.
var runEndings = []ending{
	{model.Postponed, "The start was put off, as by a prologue or a `job_setup` hook"},
	{model.NodeFault, "A fault of the node kept the script from starting"},
	{model.Preempted, "The job was preempted, or an operator ran `qrerun`"},
}

func exitCodeParts(t *testing.T) parts {
	checkEveryRefusalHasAMeaning(t)
	checkEveryCauseHasAMeaning(t)
	refusals := newTable("The command failed because", "`torque`", "`openpbs`")
	for _, row := range refusalMeanings {
		status := func(d *dialect.Table) string { return strconv.Itoa(refusalOf(d, row.code).Status) }
		refusals.add(inEachDialect(row.meaning, status)...)
	}
	return parts{
		"refusals":   refusals.String(),
		"exceptions": commandExceptions(),
		"jobEndings": endingTable("How the job ended", jobEndings),
		"runEndings": endingTable("How the run ended", runEndings),
	}
}

// inEachDialect returns a row of a table: a meaning, and then a cell for each dialect.
func inEachDialect(meaning string, cell func(*dialect.Table) string) []string {
	row := []string{meaning}
	for _, name := range dialects {
		row = append(row, cell(dialect.Of(name)))
	}
	return row
}

func refusalOf(d *dialect.Table, code model.Code) dialect.Refusal {
	return d.Refusal(&model.Error{Code: code})
}

// commandExceptions returns the table of the codes in which single commands differ.
func commandExceptions() string {
	rows := newTable("Case", "`torque`", "`openpbs`")
	add := func(meaning string, field func(dialect.ExitCodes) int) {
		rows.add(inEachDialect(meaning, func(d *dialect.Table) string {
			if field(d.ExitCodes) == 0 {
				return "by the cause"
			}
			return strconv.Itoa(field(d.ExitCodes))
		})...)
	}
	add("`qstat` cannot reach the head", func(c dialect.ExitCodes) int { return c.QstatUnavailable })
	add("`qmgr` cannot reach the head", func(c dialect.ExitCodes) int { return c.QmgrUnavailable })
	add("A statement of `qmgr -c` fails", func(c dialect.ExitCodes) int { return c.QmgrCommand })
	add("`tracejob` does not find the job", func(c dialect.ExitCodes) int { return c.TracejobUnknownJob })
	return rows.String()
}

func endingTable(heading string, endings []ending) string {
	rows := newTable(heading, "`torque`", "`openpbs`", "Cause")
	for _, e := range endings {
		row := inEachDialect(e.meaning, func(d *dialect.Table) string {
			status, known := d.ExitStatus(&model.Outcome{Cause: e.cause}, true)
			if !known {
				return "none"
			}
			return strconv.Itoa(status)
		})
		rows.add(append(row, code(string(e.cause)))...)
	}
	return rows.String()
}

// constantsOfType returns the values of the string constants of one type that a Go file declares.
func constantsOfType(t *testing.T, file, typeName string) (values []string) {
	declaration := regexp.MustCompile(`(?m)^\t\w+ +` + typeName + ` += "(\w+)"`)
	for _, match := range declaration.FindAllStringSubmatch(readFile(t, file), -1) {
		values = append(values, match[1])
	}
	if values == nil {
		t.Fatalf("%s declares no constant of the type %s", file, typeName)
	}
	return values
}

func checkEveryRefusalHasAMeaning(t *testing.T) {
	for _, value := range constantsOfType(t, "core/model/errors.go", "Code") {
		errorCode := model.Code(value)
		isSpecial := func(name model.Dialect) bool { return refusalOf(dialect.Of(name), errorCode).Status != 1 }
		isListed := func(row refusalMeaning) bool { return row.code == errorCode }
		if slices.ContainsFunc(dialects, isSpecial) && !slices.ContainsFunc(refusalMeanings, isListed) {
			t.Errorf("the error code %s has an exit code of its own, so add it to refusalMeanings", errorCode)
		}
	}
}

func checkEveryCauseHasAMeaning(t *testing.T) {
	for _, value := range constantsOfType(t, "core/model/outcome.go", "Cause") {
		cause := model.Cause(value)
		isListed := func(e ending) bool { return e.cause == cause }
		if cause != model.Exited && !slices.ContainsFunc(slices.Concat(jobEndings, runEndings), isListed) {
			t.Errorf("add the cause %s to jobEndings or runEndings", cause)
		}
	}
}
