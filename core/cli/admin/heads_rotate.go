package admin

import (
	"slices"
	"strings"
	"time"

	"purser/core/api"
	"purser/core/cli/admin/doctor"
	"purser/core/cli/console"
	"purser/core/model"
)

// followTimeout is how long purser heads rotate waits for the hosts that were connected.
const followTimeout = time.Minute

// rotateAuthority replaces the cluster's certificate authority, waits for the hosts to follow, and says what is left.
func rotateAuthority(c *console.Console, asJSON bool) error {
	before, err := c.Client.Authority()
	// A caller who may not even look gets the refusal of the rotation itself.
	if err != nil && !model.HasCode(err, model.Forbidden) {
		return err
	}
	status, err := c.Client.RotateAuthority()
	if err != nil {
		return err
	}
	deadline := time.Now().Add(followTimeout)
	for !hasFollowed(status, before.HostsAway) && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
		// The rotation is made, so a head that fails now must not make the command say otherwise.
		if latest, err := c.Client.Authority(); err == nil {
			status = latest
		}
	}
	return printResult(c, status, asJSON, func() { printRotation(c, status) })
}

// hasFollowed tells whether all that can be expected to follow a rotation has done so. wereAway is sorted.
func hasFollowed(status api.Authority, wereAway []string) bool {
	wasConnected := func(host string) bool {
		_, wasAway := slices.BinarySearch(wereAway, host)
		return !wasAway
	}
	return len(status.HeadsBehind) == 0 && status.JobsInProgress == 0 &&
		!slices.ContainsFunc(slices.Concat(status.HostsBehind, status.HostsAway), wasConnected)
}

func printRotation(c *console.Console, status api.Authority) {
	c.Printf("Replaced the certificate authority. The cluster now refuses the old key.\n")
	for _, finding := range doctor.AuthorityFindings(status) {
		c.Printf("Not finished: %s. %s\n", console.Printable(finding.Problem), finding.Remedy)
	}
	if len(status.Unenrolled) > 0 {
		c.Printf("A removed head's agent is no longer enrolled: %s. To keep it as a node, run purser join there.\n",
			console.Printable(model.NameRanges(status.Unenrolled)))
		c.Printf("The first head's host needs another name for that, because the server has kept its name.\n")
	}
	if len(status.EndedTokens) > 0 {
		c.Printf("These join tokens have ended: %s.\n", strings.Join(status.EndedTokens, ", "))
		c.Printf("For a diskless image, run: purser token --expires 365d --replace ID\n")
	}
	c.Printf("Take a new backup now, because the earlier ones lack the new key.\n")
}
