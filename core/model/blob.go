package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Hash is the SHA-256 of some bytes, in hexadecimal.
type Hash string

// HashOf hashes data.
func HashOf(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(hex.EncodeToString(sum[:]))
}

// Blobs are scripts and environments, which jobs share by hash.
type Blobs map[Hash][]byte

// Add stores data and returns its hash.
func (b Blobs) Add(data []byte) Hash {
	hash := HashOf(data)
	b[hash] = data
	return hash
}

// Environment is NAME=VALUE entries, each ended by a NUL. It is bytes because
// values need not be UTF-8.
type Environment []byte

// MaxVariable is the most that Linux passes to a program in one string.
const MaxVariable = 128<<10 - 1

// NewEnvironment keeps the last entry of each name, in the place of the first.
func NewEnvironment(entries ...[]string) Environment {
	all := slices.Concat(entries...)
	kept, place := make([]string, 0, len(all)+1), make(map[string]int, len(all))
	for _, entry := range all {
		name, _, _ := strings.Cut(entry, "=")
		if i, seen := place[name]; seen {
			kept[i] = entry
		} else {
			place[name], kept = len(kept), append(kept, entry)
		}
	}
	return Environment(strings.Join(append(kept, ""), "\x00"))
}

// Entries lists NAME=VALUE in order.
func (e Environment) Entries() []string {
	return strings.FieldsFunc(string(e), func(r rune) bool { return r == 0 })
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

// Without unsets a variable.
func (e Environment) Without(name string) Environment {
	isNamed := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
	return NewEnvironment(slices.DeleteFunc(e.Entries(), isNamed))
}

// With sets a variable for a hook, or unsets it if the value is nil. After an error it is as it was.
func (e Environment) With(name string, value Datum) (Environment, error) {
	if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value.Text, "\x00") || len(name)+len(value.Text) >= MaxVariable {
		return e, Errorf(BadValue, "a variable has a name without =, and is under 128kb with no NUL")
	}
	if value.Kind == "" {
		return e.Without(name), nil
	} else if IsOwnVariable(name) {
		return e, Errorf(BadValue, "%s cannot be set: it describes the job", name)
	}
	return e.Provide(name + "=" + value.String()), nil
}

// ownVariables are those that a node sets in every job, whatever was submitted.
const ownVariables = `HOME USER LOGNAME SHELL HOSTNAME TMPDIR ENVIRONMENT NCPUS CUDA_VISIBLE_DEVICES OMPI_MCA_orte_default_hostfile
	PBS_O_WORKDIR PBS_O_HOST PBS_O_SERVER PBS_O_QUEUE PBS_ENVIRONMENT PBS_VERSION PBS_SERVER PBS_JOBID PBS_JOBNAME PBS_QUEUE PBS_JOBDIR PBS_JOBFS PBS_JOBCOOKIE
	PBS_NP PBS_NCPUS PBS_NUM_NODES PBS_NUM_PPN PBS_NODEFILE PBS_GPUFILE PBS_NODENUM PBS_VNODENUM PBS_TASKNUM
	PURSER_ACCESS ` + providedVariable

// IsOwnVariable is true of a variable that neither a user nor a hook can set.
func IsOwnVariable(name string) bool { return slices.Contains(strings.Fields(ownVariables), name) }

// WithOrigin adds the variables about a job's submission that only the server can vouch for.
func (s *Spec) WithOrigin(submitted Environment, server string) Environment {
	queue := []string{"PBS_O_QUEUE=" + s.Queue}
	origin := []string{"PBS_O_WORKDIR=" + s.WorkDir, "PBS_O_HOST=" + s.SubmitHost, "PBS_O_SERVER=" + server}
	if s.InitDir != "" {
		origin = slices.Insert(origin, 0, "PBS_O_INITDIR="+s.InitDir)
	}
	return NewEnvironment(queue, submitted.Without(providedVariable).Entries(), origin, queue)
}
