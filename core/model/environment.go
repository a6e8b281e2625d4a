package model

import (
	"bytes"
	"slices"
	"strings"
)

// Environment is a list of NAME=VALUE entries, each ended by a NUL. It is bytes because values need not be UTF-8.
type Environment []byte

// MaxVariable is the length of the longest NAME=VALUE entry that Linux passes to a program.
const MaxVariable = 128<<10 - 1

// NewEnvironment joins lists of NAME=VALUE entries. If a name is repeated, its last value takes the position of its
// first.
func NewEnvironment(entries ...[]string) Environment {
	all := slices.Concat(entries...)
	kept := make([]string, 0, len(all)+1)
	place := make(map[string]int, len(all))
	for _, entry := range all {
		name, _, _ := strings.Cut(entry, "=")
		if i, seen := place[name]; seen {
			kept[i] = entry
		} else {
			place[name] = len(kept)
			kept = append(kept, entry)
		}
	}
	return Environment(strings.Join(append(kept, ""), "\x00"))
}

// Entries returns the NAME=VALUE entries in order.
func (e Environment) Entries() []string {
	return slices.DeleteFunc(strings.Split(string(e), "\x00"), func(entry string) bool { return entry == "" })
}

// Lookup gives the value of a variable.
func (e Environment) Lookup(name string) (value string, isSet bool) {
	prefix := []byte(name + "=")
	for entry := range bytes.SplitSeq(e, []byte{0}) {
		if value, found := bytes.CutPrefix(entry, prefix); found {
			return string(value), true
		}
	}
	return "", false
}

// Without returns the environment without a variable.
func (e Environment) Without(name string) Environment { return NewEnvironment(e.entriesWithout(name)) }

func (e Environment) entriesWithout(name string) []string {
	prefix := name + "="
	return slices.DeleteFunc(e.Entries(), func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}

// With returns the environment with a variable set by a hook, or unset if the value is Lua's nil. With an error it
// returns the environment unchanged.
func (e Environment) With(name string, value StoreValue) (Environment, error) {
	if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value.Text, "\x00") ||
		len(name)+len(value.Text) >= MaxVariable {
		return e, Errorf(BadValue,
			"a variable's name must not contain =, and the variable must be under 128kb with no NUL byte")
	}
	if value.Kind == "" {
		return e.Without(name), nil
	}
	if IsOwnVariable(name) {
		return e, Errorf(BadValue, "%s cannot be set, because Purser sets it for the job", name)
	}
	return e.Provide(name + "=" + value.String()), nil
}

// ownVariables are those that a node sets in every job, whatever was submitted.
const ownVariables = `HOME USER LOGNAME SHELL HOSTNAME TMPDIR ENVIRONMENT NCPUS CUDA_VISIBLE_DEVICES
	OMPI_MCA_orte_default_hostfile
	PBS_O_WORKDIR PBS_O_HOST PBS_O_SERVER PBS_O_QUEUE PBS_ENVIRONMENT PBS_VERSION PBS_SERVER
	PBS_JOBID PBS_JOBNAME PBS_QUEUE PBS_JOBDIR PBS_JOBFS PBS_JOBCOOKIE
	PBS_NP PBS_NCPUS PBS_NUM_NODES PBS_NUM_PPN PBS_NODEFILE PBS_GPUFILE PBS_NODENUM PBS_VNODENUM PBS_TASKNUM
	PURSER_ACCESS ` + providedVariable

// IsOwnVariable reports whether Purser sets a variable itself, so that neither a user nor a hook can.
func IsOwnVariable(name string) bool { return slices.Contains(strings.Fields(ownVariables), name) }

// WithOriginVariables returns the submitted environment with the PBS_O_ variables that the server sets itself, because
// it cannot trust the submitter's.
func (s *Spec) WithOriginVariables(submitted Environment, server string) Environment {
	queue := []string{"PBS_O_QUEUE=" + s.Queue}
	origin := []string{"PBS_O_WORKDIR=" + s.WorkDir, "PBS_O_HOST=" + s.SubmitHost, "PBS_O_SERVER=" + server}
	if s.InitDir != "" {
		origin = slices.Insert(origin, 0, "PBS_O_INITDIR="+s.InitDir)
	}
	return NewEnvironment(queue, submitted.entriesWithout(providedVariable), origin, queue)
}
