package tests

import (
	"net/http"
	"os"
	"testing"
	"time"

	"purser/core/api"
	"purser/core/model"
	"purser/tests/harness"
)

const (
	// reserveLater and reserveNow are commands to which only the resources need be added.
	reserveLater = "pbs_rsub -R 209901010000 -D 60 "
	reserveNow   = "pbs_rsub -R $(date +%Y%m%d%H%M.%S) -D 1:00:00 "
)

// startWithReservations starts a sandbox in which users may make reservations, and returns shells of two users.
func startWithReservations(t *testing.T, options, toml string) (c *harness.Sandbox, ann, ben harness.Shell) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("acting as two users needs root")
	}
	c = harness.Start(t, options, harness.NoLoginShell+toml)
	c.Run("qmgr -c 'set server resv_enable = true'")
	return c, c.As("daemon"), c.As("bin")
}

// makeReservation runs a pbs_rsub that must succeed, and returns the name of the reservation's queue.
func makeReservation(user harness.Shell, line string) string {
	user.T.Helper()
	return user.Run("id=$(" + line + `) && echo "${id%%.*}"`)
}

func TestUsersReserveOnlyWhatTheSiteAllows(t *testing.T) {
	t.Parallel()
	c, ann, ben := startWithReservations(t, "--nodes 1 --cores 4", "")
	c.Run("qmgr -c 'unset server resv_enable'")
	ann.Expect(reserveLater, 159, "only a manager may make a reservation, unless the server has resv_enable = true")
	c.Run("pbs_rdel " + makeReservation(c.Shell, reserveLater) + "; qmgr -c 'set server resv_enable = true'")

	ben.Expect("setres ALL", 1, "only a manager")
	ben.Expect(reserveLater+"--hosts node01", 159, "only a manager")
	ann.Expect("pbs_rsub -R 209901010000 -D 8d", 190, "max_resv_time is 168:00:00")
	c.Run("qmgr -c 'set queue batch resources_max.walltime = 1:00:00, resources_max.ncpus = 1'")
	ann.Expect("pbs_rsub -R 209901010000 -D 2h", 190, "resources_max of queue batch")
	ann.Expect(reserveLater+"-l select=1:ncpus=1,place=excl", 190, "resources_max of queue batch")

	own := makeReservation(ann, reserveLater)
	ben.Expect("echo true | qsub -q "+own, 159, "acl_users of queue "+own)
	ben.Expect("pbs_rdel "+own, 159, "Unauthorized Request")
	ben.Submit("-q "+makeReservation(ann, reserveLater+"-U bin"), "true")
	c.Run("qmgr -c 'set server acl_resv_user_enable = true, acl_resv_users = bin'")
	ann.Expect(reserveLater, 159, "acl_resv_users")
}

func TestReservationsObeyLimits(t *testing.T) {
	t.Parallel()
	c, ann, ben := startWithReservations(t, "--nodes 2 --cores 8", "")
	for _, limit := range []string{
		"server max_run_res.ncpus = [u:PBS_GENERIC=4]", "server max_run_res.ncpus = [g:PBS_GENERIC=4]",
		"server max_run_res_soft.ncpus = [u:PBS_GENERIC=4]", "queue batch max_user_res.ncpus = 4",
	} {
		c.Run("qmgr -c 'set " + limit + "'")
		ann.Expect(reserveLater+"-l ncpus=5", 190,
			"counts as ncpus=5, .* daemon already has ncpus=0 at that time, and the limit is 4 .max_")
		ann.Expect(reserveLater+"-l select=1:ncpus=1,place=excl", 190, "counts as ncpus=8")
		ann.Expect(reserveLater+"-l ncpus=3", 0, "CONFIRMED")
		ann.Expect("pbs_rsub -R 209901010000.59 -D 60 -l ncpus=2", 190, "already has ncpus=3 at that time")
		ann.Expect("PBS_TZID=UTC pbs_rsub -R 209812300000 -D 60 -r 'FREQ=DAILY;COUNT=3' -l ncpus=2", 190,
			"already has ncpus=3 at that time")
		ann.Expect("pbs_rsub -R 209901010001 -D 60 -l ncpus=4", 0, "CONFIRMED")
		ben.Expect(reserveLater+"-l ncpus=4", 0, "CONFIRMED")
		c.Run("pbs_rdel $(pbs_rstat -B | cut -d' ' -f3); echo 'unset " + limit + "' | sed 's/ =.*//' | qmgr")
	}
	for _, limit := range []string{
		"server max_run_res.ncpus = [o:PBS_ALL=6]", "queue batch resources_available.ncpus = 6",
		"server max_running = 1",
	} {
		c.Run("qmgr -c 'set " + limit + "'")
		ann.Expect(reserveLater+"-l ncpus=4", 0, "CONFIRMED")
		ben.Expect(reserveLater+"-l ncpus=3", 190, "already has .* at that time|has 2 of 6 free")
		c.Expect(reserveLater+"-l ncpus=8", 0, "CONFIRMED")
		c.Run("pbs_rdel $(pbs_rstat -B | cut -d' ' -f3); echo 'unset " + limit + "' | sed 's/ =.*//' | qmgr")
	}
}

func TestJobsAndReservationsShareALimit(t *testing.T) {
	t.Parallel()
	for _, owner := range []string{"server", "queue batch"} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			c, ann, ben := startWithReservations(t, "--nodes 2 --cores 8", "")
			c.Run("qmgr -c 'set " + owner + " max_run_res.ncpus = [u:PBS_GENERIC=4]'")
			first := ann.Submit(quietSh+"-l ncpus=1,walltime=600", "sleep 600")
			c.Await(first, "R")
			ann.Expect(reserveNow+"-l ncpus=4", 190, "already has ncpus=1 at that time")
			ann.Expect(reserveLater+"-l ncpus=4", 0, "CONFIRMED")

			// The reservation counts while it is idle, and a job inside it does not count again.
			queue := makeReservation(ann, reserveNow+"-l ncpus=3")
			outside := ann.Submit(quietSh+"-l ncpus=1,walltime=600", "sleep 600")
			c.Await(ben.Submit(quietSh+"-l ncpus=4,walltime=600", "sleep 600"), "R")
			c.Expect("qstat -f -1 "+outside, 0, "comment = .*the limit is 4 .max_run_res.ncpus")
			c.Await(ann.Submit(quietSh+"-q "+queue+" -l ncpus=3", "sleep 600"), "R")
			c.Run("qdel " + first)
			c.Await(outside, "R")
			c.Run("purser audit")
		})
	}
}

func TestAReservationCannotBypassAQueuesLimits(t *testing.T) {
	t.Parallel()
	c, ann, _ := startWithReservations(t, "--nodes 2 --cores 4 --gpus 2", "[scheduler]\nnode_access = 'shared'\n")
	c.Run("qmgr -c 'set queue batch resources_max.ncpus = 2; create queue wide enabled=t,started=t'")
	const wide = reserveLater + "-l ncpus=4"
	for _, setting := range [][2]string{
		{"set queue wide from_route_only = true", "unset queue wide from_route_only"},
		{"set queue wide started = false", "set queue wide started = true"},
		{"set queue wide resources_min.ncpus = 8", "unset queue wide resources_min.ncpus"},
		{"set node node02 queue = wide", "unset node node02 queue"},
	} {
		c.Run("qmgr -c '" + setting[0] + "'")
		ann.Expect(wide, 190, "resources_max of queue batch")
		c.Run("qmgr -c '" + setting[1] + "'")
	}

	// A routing queue leads a reservation where it leads a job, and the defaults there choose its nodes.
	c.Run(`qmgr -c 'set queue wide from_route_only = true'
		qmgr -c 'create queue in queue_type=route,route_destinations=wide,enabled=t,started=t'
		qmgr -c 'create resource pool type=string,flag=h; set node node02 resources_available.pool = big'
		qmgr -c 'set queue wide default_chunk.pool = big'`)
	queue := makeReservation(ann, wide)
	c.Expect("pbs_rstat -f "+queue+"; pbs_rdel "+queue, 0, `resv_nodes = \(node02:ncpus=4\)`)

	c.Run("qdisable in; qmgr -c 'set server interactive_nodes = 1'")
	ann.Expect(reserveLater+"-l nodes=2", 190, "interactive_nodes")

	// Its jobs cannot take what it has not reserved, where the queue limits that.
	c.Run("qmgr -c 'unset server interactive_nodes; set queue batch max_run_res.ngpus = [u:PBS_GENERIC=1]'")
	ann.Expect("echo true | qsub -l ngpus=2 -q "+makeReservation(ann, reserveLater+"-l ncpus=1"), 190, "ngpus")
}

func TestAdmitHooksApplyToReservations(t *testing.T) {
	t.Parallel()
	c, ann, ben := startWithReservations(t, "--nodes 1 --cores 8", "")
	c.Write(c.Root+"/etc/hooks/policy.lua", `purser.on("admit", function(job)
		if job.account == nil or job.account == "" then return purser.reject("name an account") end
		if job.account == "brief" then job.resources.walltime = 10 end
		if job.account == "old" then job.account = "course" end
	end)`)
	c.Until("purser hook list", "policy.lua")
	c.Run("qmgr -c 'set server max_run_res.ncpus = [a:course=4]'")
	ann.Expect(reserveLater, 1, "name an account")
	ann.Expect(reserveLater+"-A brief", 1, "to a walltime of 00:00:10")
	ann.Expect(reserveLater+"-A old -l ncpus=3", 0, "CONFIRMED")
	ben.Expect(reserveLater+"-A course -l ncpus=2", 190, "account course already has ncpus=3 at that time")
}

func TestAReservationCountsAllOfANodeThatIsNotShared(t *testing.T) {
	t.Parallel()
	for _, access := range []string{"singlejob", "singleuser"} {
		c, ann, _ := startWithReservations(t, "--nodes 1 --cores 4", "[scheduler]\nnode_access = '"+access+"'\n")
		c.Run("qmgr -c 'set server max_run_res.ncpus = [u:PBS_GENERIC=2]'")
		ann.Expect(reserveLater+"-l ncpus=1", 190, "ncpus")
		c.Run("qmgr -c 'set server max_run_res.ncpus = [u:PBS_GENERIC=4]'")
		ann.Expect(reserveLater+"-l ncpus=1", 0, "CONFIRMED")
	}
}

func TestAnIdleReservationCountsAsUsage(t *testing.T) {
	t.Parallel()
	c, ann, ben := startWithReservations(t, "--nodes 1 --cores 4", "[scheduler]\nweights.fair_share = 600\n")
	queue := makeReservation(ann, reserveNow+"-l ncpus=4")
	first := ann.Submit(quietSh+"-l ncpus=4", "sleep 600")
	second := ben.Submit(quietSh+"-l ncpus=4", "sleep 600")
	c.Until("showq -i", `bin.*\n.*daemon`)
	ann.Run("pbs_rdel " + queue)
	c.Await(second, "R")
	c.Await(first, "Q")
	// The report shows the user with no jobs, and with core hours that were all unused.
	ann.Expect("purser report --csv | awk -F, '{print $1, $2, ($5 > 0), ($5 == $11)}'", 0, "^daemon 0 1 1$")
	ben.Expect("purser report --csv | grep -c daemon", 1, "^0$")
	c.Expect("cut -d';' -f2- "+accountingFiles+"/* | grep -F ';"+queue+".head;'", 0,
		`\AU;.*;requestor=daemon@head\nY;.*\nB;.*\n`+
			`F;.*owner=daemon@head group=daemon .* unused_core_seconds=\d+\nk;.*;requestor=daemon@head\n\z`)
}

func TestUsersCannotKeepAManagerFromReserving(t *testing.T) {
	t.Parallel()
	c := startHeadOnly(t, "")
	c.Run("qmgr -c 'set server resv_enable = true, scheduling = false'")
	joinFakeHost(c, "worker", "").report()
	desk := joinFakeHost(c, "desk", "--submit")
	root := onSocket(c, "head")
	made := 0
	reserve := func(who caller, status int, says string) {
		t.Helper()
		made++
		start := model.At(time.Now().AddDate(1, 0, made))
		request := api.ReserveRequest{Window: model.Window{Start: start, End: start.Plus(60)}}
		who.request("POST /v1/reservations", request).expect(t, status, says)
	}
	for range 50 {
		reserve(desk.as("daemon"), http.StatusOK, `"plots"`)
	}
	reserve(desk.as("daemon"), http.StatusRequestEntityTooLarge, "the limit for one user is 50")
	for range 849 {
		reserve(root, http.StatusOK, `"plots"`)
	}
	reserve(desk.as("bin"), http.StatusOK, `"plots"`)
	reserve(desk.as("bin"), http.StatusRequestEntityTooLarge, "only a manager may go beyond 900")
	c.Expect(reserveLater+"--hosts worker", 0, "CONFIRMED")
}

func TestTheEventStreamOmitsReservations(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "--nodes 1", harness.NoLoginShell)
	web := onWeb(c, "head", c.Run("purser web token"))
	live := openEvents(t, web, "")
	c.Run("pbs_rdel " + makeReservation(c.Shell, reserveNow))
	c.Run("qdel " + c.Submit("-h", "true"))
	live.expect("queued", "deleted", "ended")
	// The events now come from the history.
	awaitEmptyState(c)
	openEvents(t, web, "after=1-0").expect("queued", "deleted", "ended")
}
