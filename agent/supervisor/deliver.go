package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"purser/core/carry"
)

// sender sends one file or tree.
type sender = func(*carry.Conn) error

// deliverOutput carries what the node could not write in place to the submit host.
func (j *job) deliverOutput() {
	for _, kept := range j.output.kept {
		item := carry.Item{Kind: carry.Kind(kept.stream)}
		send := func(conn *carry.Conn) error { return conn.SendTree(kept.path) }
		if refusal := j.transfer(j.aborted, item, send); refusal != nil {
			why := fmt.Sprintf("on %s: %v", j.Spec.SubmitHost, refusal)
			where, err := j.fallBack(item, send, true)
			if err != nil {
				j.remark(fmt.Errorf("output is kept in %s, for it could go nowhere else: %s", kept.path, why))
				continue
			}
			j.remark(fmt.Errorf("output is in %s, for it could not be written %s", where, why))
		}
		j.remark(os.Remove(kept.path))
	}
}

// stageOut keeps the job's TMPDIR or private directory if that holds a result which could go nowhere.
func (j *job) stageOut() {
	var keepTmpDir, keepPrivateDir bool
	for i, stage := range j.Spec.StageOut {
		local, item := j.localPath(stage), carry.Item{Kind: carry.StageOut, Index: i}
		send := func(conn *carry.Conn) error {
			return j.Account.Act(func() error { return conn.SendTree(local) })
		}
		refusal := j.transfer(j.aborted, item, send)
		if refusal == nil {
			continue
		}
		refusal = fmt.Errorf("stageout %s: %w", stage, refusal)
		if j.Account.Act(func() error { _, err := os.Stat(local); return err }) != nil {
			j.remark(refusal)
			continue
		}
		inTmpDir := j.tmpDir != "" && strings.HasPrefix(local, j.tmpDir)
		inPrivateDir := j.privateDir != "" && strings.HasPrefix(local, j.privateDir)
		if !isUnreadable(refusal) {
			where, err := j.fallBack(item, send, inTmpDir || inPrivateDir)
			if where != "" {
				refusal = fmt.Errorf("%w; it is in %s", refusal, where)
			}
			if err == nil {
				j.remark(refusal)
				continue
			}
		}
		j.remark(fmt.Errorf("%w; it is kept in %s", refusal, local))
		keepTmpDir, keepPrivateDir = keepTmpDir || inTmpDir, keepPrivateDir || inPrivateDir
	}
	if keepTmpDir {
		j.tmpDir = ""
	}
	if keepPrivateDir {
		j.privateDir = ""
	}
}

func isUnreadable(err error) bool {
	_, unreadable := errors.AsType[carry.Unreadable](err)
	return unreadable
}

// fallBack sends an item to the directory of submission or else the home, on the submit host. With orHere, it then
// tries them on this node. It says where the item is, which goes with an error if only a part could be read.
func (j *job) fallBack(item carry.Item, send sender, orHere bool) (where string, err error) {
	toWorkDir := carry.Item{Run: j.Run, Kind: carry.Fallback, For: item.Kind, Index: item.Index}
	toHome := toWorkDir
	toHome.InHome = true
	for _, fallback := range []carry.Item{toWorkDir, toHome} {
		err = j.transfer(j.aborted, fallback, send)
		if err == nil || isUnreadable(err) {
			return fallback.FallbackPath(j.paths()) + " on " + j.Spec.SubmitHost, err
		}
	}
	if !orHere {
		return "", err
	}
	for _, fallback := range j.fallbacksHere(toWorkDir, toHome) {
		err = j.storeHere(fallback, send)
		if err == nil || isUnreadable(err) {
			return fallback.FallbackPath(j.paths()) + " on " + j.Share().Node, err
		}
	}
	return "", err
}

// fallbacksHere leaves out a directory of submission that may be the node's own, as /tmp is.
func (j *job) fallbacksHere(toWorkDir, toHome carry.Item) []carry.Item {
	var isShared bool
	// If this fails, so does the writing.
	_ = j.Account.Act(func() error {
		isShared = j.isSurelyShared(j.Spec.WorkDir)
		return nil
	})
	if isShared {
		return []carry.Item{toWorkDir, toHome}
	}
	return []carry.Item{toHome}
}

// storeHere does the submit host's part on this node. It adds to a file that is there, which may be a later run's.
func (j *job) storeHere(item carry.Item, send sender) error {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		defer far.Close()
		order := carry.Order{Item: item, Server: j.Server, Spec: j.Spec, Append: true}
		_ = carry.ServeAs(carry.NewConn(far), order, j.Account) // The sender is told.
	}()
	conn := carry.NewConn(near)
	if err := conn.AwaitVerdict(); err != nil {
		return err
	}
	return send(conn)
}
