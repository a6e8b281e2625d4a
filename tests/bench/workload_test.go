//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

const (
	// users and groups are as many as tests/bench/isolate makes.
	users  = 1000
	groups = 50
	// requestsPerUser is how many different resource requests a user has.
	requestsPerUser = 2
	// One job in arrayEvery may be an array, of arrayMembers members.
	arrayEvery   = 100
	arrayMembers = 10
)

// resourceRequest returns the resource request with a number. Most are small, one in twenty spans nodes, and one in
// fifty wants a GPU.
func resourceRequest(number int) []model.ResourceText {
	random := rand.New(rand.NewPCG(1, uint64(number)))
	cores := []int{1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 8}[random.IntN(12)]
	nodes := 1
	more := ""
	switch {
	case number%20 == 7:
		cores = 8
		nodes = 2 + random.IntN(3)
	case number%50 == 11:
		more = ":gpus=1"
	}
	return []model.ResourceText{
		{Name: "nodes", Value: fmt.Sprintf("%d:ppn=%d%s", nodes, cores, more)},
		{Name: "mem", Value: fmt.Sprint(nodes*cores*(500+random.IntN(4000)), "mb")},
		{Name: "walltime", Value: fmt.Sprint(3600 + random.IntN(47*3600))},
	}
}

// job returns a submission with a script of about 300 bytes and an environment of about 500. Both are unique.
func job(user, serial int) api.Submission {
	dir := fmt.Sprintf("/home/user%d/project/run%d", user, serial)
	modules := strings.Repeat("module load some/library\n", 9)
	return api.Submission{
		Options:   api.Options{WorkDir: dir, Name: fmt.Sprint("case", serial)},
		Resources: resourceRequest(user*requestsPerUser + serial%requestsPerUser),
		Script:    fmt.Appendf(nil, "#!/bin/bash\ncd %s\n%s./solve --case %d >result.%[3]d\n", dir, modules, serial),
		Environment: model.NewEnvironment([]string{
			fmt.Sprint("PBS_O_HOME=/home/user", user),
			fmt.Sprint("PBS_O_LOGNAME=user", user),
			"PBS_O_WORKDIR=" + dir,
			fmt.Sprint("CASE=", serial),
			"PBS_O_SHELL=/bin/bash",
			"PBS_O_PATH=" + strings.Repeat("/opt/apps/some/library/bin:", 12) + "/usr/bin",
		}),
	}
}

// mixedBatch returns a batch of one user's jobs. If there is a parent, one job in twenty depends on it. If arrays is
// true, some of the jobs are arrays.
func mixedBatch(user, first, count int, parent *model.JobRef, arrays bool) (batch api.BatchRequest) {
	for serial := first; serial < first+count; serial++ {
		submission := job(user, serial)
		if serial%20 == 3 && parent != nil {
			submission.Depends = []api.DependencyRef{{On: model.AfterOK, Job: *parent}}
		} else if serial%arrayEvery == 4 && arrays {
			submission.Array = fmt.Sprint("1-", arrayMembers)
		}
		batch.Jobs = append(batch.Jobs, submission)
	}
	return batch
}
