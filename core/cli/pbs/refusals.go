package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"purser/core/cli/console"
	"purser/core/model"
	"purser/core/pbstext"
)

func isOpenPBS(c *console.Console) bool { return c.Client.Dialect() == model.OpenPBS }

// wording is the exit status and the words that programs know a refusal by.
type wording struct {
	status int
	words  string
}

// wordingOf takes TORQUE's words where OpenPBS has none of its own.
func wordingOf(c *console.Console, err error) wording {
	const illegal, exceeds, violates = "Illegal attribute or resource value", "Job exceeds queue resource limits", "Job violates queue and/or server resource limits"
	both, found := map[model.Code][2]wording{
		model.BadJobID:           {{1, "illegally formed job identifier"}, {1, ""}},
		model.BadSyntax:          {{27, "Command syntax invalid"}, {166, illegal}},
		model.TwoLayouts:         {{27, "Command syntax invalid"}, {6, "Cannot be used with select or place"}},
		model.NotInChunk:         {{27, "Command syntax invalid"}, {4, `Resource invalid in "select" specification`}},
		model.NotHeld:            {{70, "The requested state can't be set from the job's current state"}, {168, "Request invalid for state of job"}},
		model.NoChange:           {{170, "Request invalid for state of job"}, {168, ""}},
		model.Unavailable:        {{111, ""}, {162, ""}},
		model.Rejected:           {{1, ""}, {32, ""}},
		model.UnknownJob:         {{153, "Unknown Job Id Error"}, {153, "Unknown Job Id"}},
		model.UnknownAttribute:   {{154, "Undefined attribute "}, {154, ""}},
		model.Forbidden:          {{159, "Unauthorized Request "}, {159, ""}},
		model.BadSignal:          {{167, "Unknown/illegal signal name"}, {165, ""}},
		model.BadValue:           {{168, illegal}, {166, ""}},
		model.Unsupported:        {{168, illegal}, {166, ""}},
		model.ReadOnly:           {{168, illegal}, {155, "Cannot set attribute, read only or insufficient permission "}},
		model.WhileRunning:       {{169, "Cannot modify attribute while job running "}, {167, ""}},
		model.WrongState:         {{170, "Request invalid for state of job"}, {168, ""}},
		model.JobFinished:        {{170, "Request invalid for state of job"}, {35, "Job has finished"}},
		model.NotRerunnable:      {{192, "job is not rerunnable"}, {190, ""}},
		model.UnknownQueue:       {{172, "Unknown queue"}, {170, ""}},
		model.QueueDisabled:      {{175, "Queue is not enabled"}, {173, ""}},
		model.BadUser:            {{177, "Bad UID for job execution"}, {175, ""}},
		model.UnknownResource:    {{189, "Unknown resource type "}, {187, "Unknown resource"}},
		model.OverLimit:          {{190, exceeds}, {188, violates}},
		model.TooLarge:           {{190, exceeds}, {188, violates}},
		model.NoDefaultQueue:     {{191, "No default queue specified"}, {189, ""}},
		model.BadGroup:           {{199, "Bad GID for job execution"}, {197, ""}},
		model.BadDependency:      {{208, "Invalid Job Dependency"}, {206, ""}},
		model.BadArray:           {{235, "Bad Job Array Request"}, {2, "illegal -J value"}},
		model.ArrayTooLarge:      {{235, "Bad Job Array Request"}, {3, "Array job exceeds server or queue size limit"}},
		model.NotAnArray:         {{235, "Bad Job Array Request"}, {127, "Attribute has to be set on an array job"}},
		model.WholeArray:         {{235, "Bad Job Array Request"}, {156, "Invalid request"}},
		model.UnknownNode:        {{1, "Unknown node "}, {214, ""}},
		model.RouteOnly:          {{174, "Access to queue is denied"}, {174, ""}},
		model.NoRoute:            {{193, "Job rejected by all possible destinations (check syntax, queue resources, ...)"}, {191, "Job rejected by all possible destinations"}},
		model.QueueFull:          {{200, "Maximum number of jobs already in queue"}, {38, ""}},
		model.UserQueueFull:      {{228, "Maximum number of jobs already in queue for user"}, {38, ""}},
		model.ResourceQuota:      {{200, "Maximum number of jobs already in queue"}, {39, "would exceed limit on resource"}},
		model.CannotRun:          {{198, "Resource temporarily unavailable"}, {196, ""}},
		model.Busy:               {{198, "Resource temporarily unavailable"}, {196, ""}},
		model.BadRule:            {{30, "Undefined iCalendar syntax"}, {30, ""}},
		model.UnknownReservation: {{236, "Unknown Reservation Id"}, {236, ""}},
		model.BadTime:            {{238, "Bad time specification(s)"}, {238, ""}},
	}[model.AsError(err).Code]
	switch {
	case !found:
		return wording{status: 1}
	case isOpenPBS(c):
		return wording{both[1].status, cmp.Or(both[1].words, both[0].words)}
	}
	return both[0]
}

const usageStatus = 2

func isMisuse(err error) bool {
	_, is := errors.AsType[pbstext.UsageError](err)
	return is
}

func status(c *console.Console, err error) int {
	if isMisuse(err) {
		return usageStatus
	} else if _, is := errors.AsType[pbstext.VariableError](err); is {
		return 3
	}
	return wordingOf(c, err).status
}

// worded puts the dialect's words before Purser's own.
func worded(c *console.Console, err error) error {
	if err == nil {
		return nil
	}
	switch words := wordingOf(c, err).words; {
	case words == "":
		return err
	case isOpenPBS(c):
		return fmt.Errorf("%s: %w", strings.TrimSpace(words), err)
	default:
		return fmt.Errorf("%s MSG=%w", words, err)
	}
}

// failures lets a command go on after a bad operand, and still exit by it.
type failures struct {
	*console.Console
	last console.Exit
}

func (f *failures) add(err error, format string, args ...any) {
	f.Warnf(f.Name+": "+format, args...)
	f.last = console.Exit(status(f.Console, err))
}

// addAbout reports the refusal of one job or reservation.
func (f *failures) addAbout(id string, err error) {
	c := f.Console
	switch code, w := model.AsError(err).Code, wordingOf(c, err); {
	case code == model.BadJobID:
		f.add(err, "%s: %s", w.words, id)
	case code == model.UnknownJob && c.Name == "qdel" && !isOpenPBS(c):
		f.add(err, "nonexistent job id: %s", id)
	case code == model.UnknownJob || code == model.UnknownReservation || code == model.JobFinished && isOpenPBS(c):
		f.add(err, "%s %s", w.words, fullID(c, id))
	case isOpenPBS(c) && w.words != "":
		f.add(err, "%s %s: %v", w.words, fullID(c, id), err)
	default:
		f.add(err, "%v %s", worded(c, err), fullID(c, id))
	}
}

func fullID(c *console.Console, id string) string {
	if strings.ContainsAny(id, ".@") {
		return id
	}
	return id + "." + c.Client.Server
}
