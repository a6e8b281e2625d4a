//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"purser/core/api"
	"purser/core/model"
)

const users, groups, shapesEach, arrayEvery, arrayMembers = 1000, 50, 2, 100, 10

// shape is one of the ways in which a user asks for resources. Most are small, one in twenty spans nodes, and one in fifty wants a GPU.
func shape(number int) []model.ResourceText {
	random := rand.New(rand.NewPCG(1, uint64(number)))
	cores, nodes, more := []int{1, 1, 1, 1, 1, 1, 2, 2, 2, 4, 4, 8}[random.IntN(12)], 1, ""
	switch {
	case number%20 == 7:
		cores, nodes = 8, 2+random.IntN(3)
	case number%50 == 11:
		more = ":gpus=1"
	}
	return []model.ResourceText{{Name: "nodes", Value: fmt.Sprintf("%d:ppn=%d%s", nodes, cores, more)},
		{Name: "mem", Value: fmt.Sprint(nodes*cores*(500+random.IntN(4000)), "mb")}, {Name: "walltime", Value: fmt.Sprint(3600 + random.IntN(47*3600))}}
}

// job has a script of about 300 bytes and an environment of about 500 that no other job has.
func job(user, serial int) api.Submission {
	dir := fmt.Sprintf("/home/user%d/project/run%d", user, serial)
	return api.Submission{
		Options:   model.Options{WorkDir: dir, Name: fmt.Sprint("case", serial)},
		Resources: shape(user*shapesEach + serial%shapesEach),
		Script:    fmt.Appendf(nil, "#!/bin/bash\ncd %s\n%s./solve --case %d >result.%[3]d\n", dir, strings.Repeat("module load some/library\n", 9), serial),
		Environment: model.NewEnvironment([]string{fmt.Sprint("PBS_O_HOME=/home/user", user), fmt.Sprint("PBS_O_LOGNAME=user", user), "PBS_O_WORKDIR=" + dir,
			fmt.Sprint("CASE=", serial), "PBS_O_SHELL=/bin/bash", "PBS_O_PATH=" + strings.Repeat("/opt/apps/some/library/bin:", 12) + "/usr/bin"}),
	}
}

// mix is some jobs of one user. If there is a parent, one in twenty waits for that. With arrays, some are those.
func mix(user, first, count int, parent *model.JobRef, arrays bool) (batch api.Batch) {
	for serial := first; serial < first+count; serial++ {
		submission := job(user, serial)
		if serial%20 == 3 && parent != nil {
			submission.Depends = []model.DependencyRef{{On: model.AfterOK, Job: *parent}}
		} else if serial%arrayEvery == 4 && arrays {
			submission.Array = fmt.Sprint("1-", arrayMembers)
		}
		batch.Jobs = append(batch.Jobs, submission)
	}
	return batch
}
