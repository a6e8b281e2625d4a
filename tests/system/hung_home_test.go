//go:build system

package system

import (
	"context"
	"strings"
	"testing"

	"purser/tests/harness"
)

// These tests hang a FUSE file system by stopping its server. Its users then wait in the kernel, as they do on a hard
// NFS mount. TestGuestWithNFS does the same with NFS and autofs.

// fileServer is the process that serves a FUSE file system on one host.
type fileServer struct {
	host *harness.Host
	name string
}

// These commands serve the directory $dir on /mnt/$dir.
const (
	// usualServer is asked at each close of a file, as an NFS server is when there is data to flush.
	usualServer = "unionfs -f -o allow_other,default_permissions,attr_timeout=0 $PWD/$dir=RW"
	// slowServer can be stopped in the middle of a file.
	slowServer = "bindfs -f --write-rate=1M $dir"
)

// serveFiles mounts the directory called name, which ann owns, on /mnt/name.
func serveFiles(host *harness.Host, name, server string) fileServer {
	host.T.Helper()
	host.Run("dir=" + name + "; mkdir -p $dir /mnt/$dir; chown ann: $dir; " +
		"setsid " + server + " /mnt/$dir </dev/null >>fuse.log 2>&1 & echo $! >/run/$dir.pid")
	host.Until("grep /mnt/"+name+" /proc/mounts", "fuse")
	return fileServer{host, name}
}

func (s fileServer) hang() {
	s.host.T.Helper()
	s.host.Run("kill -STOP $(cat /run/" + s.name + ".pid)")
	s.host.Until("grep -L '^State:.T' /proc/$(cat /run/"+s.name+".pid)/task/*/status", `\A\z`)
}

func (s fileServer) resume() {
	s.host.T.Helper()
	s.host.Run("kill -CONT $(cat /run/" + s.name + ".pid)")
}

// homeCluster is a head and one node of three cores, on which ann's home is a FUSE file system.
type homeCluster struct {
	head, node *harness.Host
	ann, ben   harness.Shell
	home       fileServer
}

func newHomeCluster(t *testing.T) homeCluster {
	t.Helper()
	t.Parallel()
	n := harness.NewNetwork(t, "head", "n1")
	c := homeCluster{head: n.Hosts["head"], node: n.Hosts["n1"]}
	c.head.Run(`sed -i -E 's|^(ann(:[^:]*){4}):[^:]*|\1:/mnt/home|' /etc/passwd`)
	c.home = serveFiles(c.node, "home", usualServer)
	c.head.Configure("[scheduler]\npreempt_order = ['requeue']")
	c.head.Start("--server")
	c.node.Configure("cores = 3")
	c.node.Join(c.head, "")
	c.head.Until("pbsnodes -l all", "^n1 +free")
	c.ann = c.head.As("ann")
	c.ben = c.head.As("ben")
	return c
}

// checkOthersAreServed runs a job of ben's on some cores, and checks that the node has stayed in service.
func (c homeCluster) checkOthersAreServed(cores string) {
	c.head.T.Helper()
	c.ben.Finish(c.ben.Submit("-l ncpus="+cores, "true"), "0")
	c.head.Expect("pbsnodes -l; grep -c 'agent left' head.log", 1, `\A0\n\z`)
}

func TestJobsWaitForAHungHome(t *testing.T) {
	c := newHomeCluster(t)
	c.home.hang()
	first := c.ann.Run("echo 'echo first' | qsub -r n -o /mnt/home/first")
	array := c.ann.Run("echo true | qsub -t 1-60 -o /dev/null -e /dev/null")
	interactive := c.ann.Command(context.Background(), "qsub -I -x 'pwd >where' </dev/null")
	harness.Check(t, interactive.Start())
	last := c.ann.Run("echo true | qsub")

	c.checkOthersAreServed("3")
	c.ann.Until("qstat -f -1 "+first, "comment = .*n1: the file system of /mnt/home does not answer")
	const cause = "the file system of the owner's home does not answer"
	c.ann.Until("qstat -f -1 "+last, "comment = Not Running: .*"+cause)
	c.ann.Until("purser why "+last, "n1: "+cause)
	c.checkOthersAreServed("3")
	// The accounting files lag behind, so the count waits for the record of a later job.
	later := c.ben.Submit("", "true")
	accounting := "cat " + c.head.StateDir() + "/accounting/*"
	c.head.Until(accounting, ";E;"+later+";")
	// Once the head knows the cause, it does not try the other jobs.
	c.head.Expect(accounting+" | grep -c ';R;'", 0, `^1?\d$`)

	c.home.resume()
	for _, job := range []string{first, last} {
		c.ann.Finish(job, "0")
	}
	c.ann.Await(array, "C")
	harness.Check(t, interactive.Wait())
	c.ann.Expect("cat home/first home/where", 0, `\Afirst\n/mnt/home\n\z`)
}

func TestOnlyTheJobsThatUseAHungFileSystemWait(t *testing.T) {
	c := newHomeCluster(t)
	project := serveFiles(c.node, "project", usualServer)
	project.hang()
	c.head.Run("mkdir /mnt/project") // qsub checks it.
	// Twenty failed starts of any other kind would hold a job.
	job := c.ann.Run("echo 'pwd >where' | qsub -d /mnt/project")
	for range 22 {
		c.ann.Until("qstat -f -1 "+job, "job_state = [QW](?s:.*)n1: the file system of /mnt/project does not answer")
		c.head.Try("qrun " + job) // The scheduler may be quicker.
	}
	c.ann.Finish(c.ann.Submit("", "true"), "0")
	c.checkOthersAreServed("3")
	c.ann.Expect("qstat -f -1 "+job, 0, "Hold_Types = n")

	project.resume()
	c.ann.Run("qalter -N again " + job) // This spares the test the wait for the next attempt.
	c.ann.Finish(job, "0")
	c.ann.Expect("cat project/where", 0, "^/mnt/project$")
}

func TestAHomeHangsUnderRunningJobs(t *testing.T) {
	c := newHomeCluster(t)
	c.node.Run(`printf '#!/bin/sh\ntouch "%s/$1.epilogue"\n' "$PWD" >/etc/purser/epilogue`)
	c.node.Run("chmod 755 /etc/purser/epilogue")
	ending := c.ann.Submit("-j oe -o /mnt/home/ending", "echo before; "+untilGo)
	// This process blocks in exec, which closes its file.
	const blockInExec = `perl -e 'open(F, ">/mnt/home/open"); open(G, ">opened"); ` +
		`select(undef, undef, undef, 0.05) until -e "go"; exec "true"' &`
	blocked := c.ann.Submit("-j oe -o blocked", blockInExec+"wait; echo after")
	// touch would close its output after it had made the file, and so could still be running when the home hangs.
	deleted := c.ann.Submit("-j oe -o /mnt/home/deleted", `echo before; : >"$PBS_JOBID.started"; sleep 600`)
	c.ann.Until("ls opened "+ending+".started "+deleted+".started | wc -l", "^3$")
	c.home.hang()
	c.ann.Run("touch go")

	const cause = "n1: the file system of /mnt/home does not answer"
	c.ann.Until("qstat -f -1 "+ending, "job_state = R(?s:.*)comment = .*"+cause)
	c.ann.Until("purser why "+blocked, cause)
	c.ann.Run("qmsg hello " + deleted + "; qdel " + deleted)
	c.ann.Await(deleted, "C")
	c.ann.Expect("qstat -f -1 "+deleted+"; ls "+deleted+".epilogue", 0, "comment = .*"+cause)
	c.checkOthersAreServed("1")
	other := c.ben.Submit("", `touch "$PBS_JOBID.started"; sleep 600`)
	c.ben.Until("ls "+other+".started", "^"+other)
	c.ben.Run("qdel " + other)
	c.ben.Await(other, "C")

	c.home.resume()
	c.ann.Finish(ending, "0")
	c.ann.Finish(blocked, "0")
	c.ann.Expect("cat home/ending blocked; head -n 1 home/deleted", 0, `\Abefore\nafter\nbefore\n\z`)
	if comment := c.ann.Attribute(ending, "comment"); strings.Contains(comment, "answer") {
		t.Errorf("the comment of a job that has ended well is %q", comment)
	}
	c.checkOthersAreServed("3")
}

func TestAFileSystemHangsOnTheSubmitHost(t *testing.T) {
	c := newHomeCluster(t)
	// Only the head has this one.
	far := serveFiles(c.head, "far", slowServer)
	c.ann.Run("echo input >far/input")
	small := c.ann.Submit("-j oe -o /mnt/far/small", "echo small; "+untilGo)
	c.ann.Until("ls "+small+".started", "^"+small)
	large := c.ann.Submit("-j oe -o /mnt/far/large", "head -c 6000000 /dev/zero")
	c.head.Until("find far -name large -size +0", "large")
	far.hang()
	c.ann.Run("touch go")
	staging := c.ann.Submit("-j oe -o staged -W stagein=copy@head:/mnt/far/input", "cat copy")

	// The head must start a process to look ben up.
	c.checkOthersAreServed("1")
	const cause = "on head, the file system of /mnt/far does not answer"
	for _, job := range []string{small, large, staging} {
		c.ann.Until("qstat -f -1 "+job, "comment = .*"+cause)
	}

	far.resume()
	for _, job := range []string{small, large, staging} {
		c.ann.Finish(job, "0")
	}
	c.ann.Expect("cat far/small staged; wc -c <far/large", 0, `\Asmall\ninput\n6000000\n\z`)
}

func TestAJobThatWaitsForAFileSystemStopsPreempting(t *testing.T) {
	checkStopsPreempting(newHomeCluster(t), "")
}

func TestASubjobThatWaitsForAFileSystemStopsPreempting(t *testing.T) {
	checkStopsPreempting(newHomeCluster(t), "-t 1-1")
}

func checkStopsPreempting(c homeCluster, options string) {
	project := serveFiles(c.node, "project", usualServer)
	project.hang()
	c.head.Run("qmgr -c 'create queue express enabled=t,started=t,priority=150'")
	victim := c.ben.Submit("-l ncpus=3", untilGo)
	c.ben.Await(victim, "R")
	job := strings.Replace(c.ann.Submit("-q express -o /mnt/project/out "+options, "true"), "[]", "[1]", 1)
	c.ann.Until("purser why "+job, "an outage postponed the job after it had preempted others")
	c.ben.Await(victim, "R")

	project.resume()
	c.ben.Run("touch go")
	c.ann.Finish(job, "0")
	c.ben.Expect("qstat -f -1 "+victim, 0, "start_count = 3$")
}

func TestRootsEpilogueCompletesForAJobThatIsDeletedWhileItHangs(t *testing.T) {
	c := newHomeCluster(t)
	// The first attempt is still under way when the job is given up.
	c.node.Write("epilogue", "#!/bin/sh\nif mkdir /run/begun; then sleep 600; fi; touch /run/complete\n")
	c.node.Run("cp epilogue /etc/purser")
	job := c.ann.Submit("", untilGo)
	c.ann.Until("ls "+job+".started", "^"+job)
	c.home.hang()
	c.ann.Run("qdel " + job)
	c.ann.Await(job, "C")
	c.node.Run("ls /run/complete")
	c.home.resume()
}

func TestAJobThatIsDeletedWhileItHangsDeliversWhatItCan(t *testing.T) {
	c := newHomeCluster(t)
	c.head.Run("mkdir -m 777 /mnt/far")
	const stageOut = "'/mnt/home/open@head:/mnt/far/open,$TMPDIR/result@head:/mnt/far/result'"
	job := c.ann.Submit("-j oe -o /mnt/far/out -W stageout="+stageOut,
		"echo before; echo result >$TMPDIR/result; exec 3>/mnt/home/open; "+untilGo)
	c.ann.Until("ls "+job+".started", "^"+job)
	c.home.hang()
	c.ann.Run("qdel " + job)
	c.ann.Await(job, "C")
	c.ann.Expect("head -qn 1 /mnt/far/*", 0, `\Abefore\nresult\n\z`)
	c.ann.Expect("qstat -f -1 "+job, 0, "comment = .*it was left on the node in /mnt/home/open")
	c.home.resume()
}
