package doctor

import (
	"fmt"
	"strings"

	"purser/core/api"
)

// checkQuickFailures reports the nodes that are drained or avoided because jobs fail quickly there.
func (k *checker) checkQuickFailures() {
	const remedy = `Read those jobs' output, and fix the node. Then run "pbsnodes -c %s", ` +
		`and "purser retry --node %[1]s" to run the jobs again.`
	for i := range k.cluster.nodes {
		node := &k.cluster.nodes[i]
		if problem := quickFailureProblem(node.Suspicion); problem != "" {
			k.report(node.Name+": "+problem, fmt.Sprintf(remedy, node.Name))
		}
	}
}

// quickFailureProblem describes the evidence against a node. It is empty if a script is the likelier cause.
func quickFailureProblem(s *api.Suspicion) string {
	switch {
	case s == nil:
		return ""
	case s.DrainNote != "":
		return "drained: " + s.DrainNote
	case s.Shared != nil:
		return s.Shared.String()
	}
	var problems []string
	for _, avoidance := range s.Avoided {
		if avoidance.PointsToNode() {
			problems = append(problems, "avoided: "+avoidance.Evidence.String())
		}
	}
	return strings.Join(problems, "; ")
}
