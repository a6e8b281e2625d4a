package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"purser/core/protocol/transfer"
)

// sender sends one file or tree.
type sender = func(*transfer.Conn) error

// deliverOutput sends the spooled output to the submit host. Output that cannot be delivered stays on the node.
func (j *job) deliverOutput() {
	for _, spooled := range j.output.spooled {
		item := transfer.Item{Kind: transfer.Kind(spooled.stream)}
		send := func(conn *transfer.Conn) error { return conn.SendTree(spooled.path) }
		if sendErr := j.transfer(j.aborted, item, send); sendErr != nil {
			why := fmt.Sprintf("on %s: %v", j.Spec.SubmitHost, sendErr)
			where, err := j.sendToFallback(item, send, true)
			if err != nil {
				j.addComment(fmt.Errorf("output was left on the node in %s, because it could not be delivered %s",
					spooled.path, why))
				continue
			}
			j.addComment(fmt.Errorf("output is in %s, because it could not be written %s", where, why))
		}
		j.addComment(os.Remove(spooled.path))
	}
}

// stageOut sends the job's stageout files. If one could go nowhere, and lies in the job's TMPDIR or private directory,
// that directory is not removed.
func (j *job) stageOut() {
	var keepTmpDir, keepPrivateDir bool
	for i, stage := range j.Spec.StageOut {
		local := j.localPath(stage)
		inTmpDir := j.tmpDir != "" && strings.HasPrefix(local, j.tmpDir)
		inPrivateDir := j.privateDir != "" && strings.HasPrefix(local, j.privateDir)
		mustKeep := j.stageOutFile(i, local, inTmpDir || inPrivateDir)
		if mustKeep {
			keepTmpDir = keepTmpDir || inTmpDir
			keepPrivateDir = keepPrivateDir || inPrivateDir
		}
	}
	if keepTmpDir {
		j.tmpDir = ""
	}
	if keepPrivateDir {
		j.privateDir = ""
	}
}

// stageOutFile sends one stageout file, and reports whether the local copy is the only whole one. isTemporary says
// that the file lies in a directory which is removed with the job.
func (j *job) stageOutFile(index int, local string, isTemporary bool) (mustKeep bool) {
	if err := j.checkOrphanPaths(local); err != nil {
		j.addComment(fmt.Errorf("stageout %s: %w; it was left on the node in %s", j.Spec.StageOut[index], err, local))
		return true
	}
	item := transfer.Item{Kind: transfer.StageOut, Index: index}
	send := func(conn *transfer.Conn) error {
		return j.Account.RunAs(func() error { return conn.SendTree(local) })
	}
	sendErr := j.transfer(j.aborted, item, send)
	if sendErr == nil {
		return false
	}
	sendErr = fmt.Errorf("stageout %s: %w", j.Spec.StageOut[index], sendErr)
	statErr := j.Account.RunAs(func() error {
		_, err := os.Stat(local)
		return err
	})
	if statErr != nil {
		j.addComment(sendErr)
		return false
	}
	if !isUnreadable(sendErr) {
		where, err := j.sendToFallback(item, send, isTemporary)
		if where != "" {
			sendErr = fmt.Errorf("%w; it is in %s", sendErr, where)
		}
		if err == nil {
			j.addComment(sendErr)
			return false
		}
	}
	j.addComment(fmt.Errorf("%w; it was left on the node in %s", sendErr, local))
	return true
}

func isUnreadable(err error) bool {
	_, unreadable := errors.AsType[transfer.Unreadable](err)
	return unreadable
}

// sendToFallback sends an item to the directory of submission, or else to the home directory, on the submit host. With
// tryLocal, it then tries the same directories on this node. It returns where the item is. That comes with an error if
// only a part of the item could be read.
func (j *job) sendToFallback(item transfer.Item, send sender, tryLocal bool) (where string, err error) {
	toWorkDir := transfer.Item{Run: j.Run, Kind: transfer.Fallback, For: item.Kind, Index: item.Index}
	toHome := toWorkDir
	toHome.InHome = true
	for _, fallback := range []transfer.Item{toWorkDir, toHome} {
		err = j.transfer(j.aborted, fallback, send)
		if err == nil || isUnreadable(err) {
			return fallback.FallbackPath(j.paths()) + " on " + j.Spec.SubmitHost, err
		}
	}
	if !tryLocal || j.checkOrphanPaths(j.Spec.WorkDir, j.Account.Home) != nil {
		return "", err
	}
	for _, fallback := range j.localFallbacks(toWorkDir, toHome) {
		err = j.storeLocally(fallback, send)
		if err == nil || isUnreadable(err) {
			return fallback.FallbackPath(j.paths()) + " on " + j.OwnResources().Node, err
		}
	}
	return "", err
}

// localFallbacks returns the fallbacks to try on this node. It leaves out a directory of submission that may be
// local to the node, such as /tmp, because the user would not find the file there.
func (j *job) localFallbacks(toWorkDir, toHome transfer.Item) []transfer.Item {
	var isShared bool
	// If the ids cannot be taken, writing the file fails as well, and that error is reported.
	_ = j.Account.RunAs(func() error {
		isShared = j.isKnownShared(j.Spec.WorkDir)
		return nil
	})
	if isShared {
		return []transfer.Item{toWorkDir, toHome}
	}
	return []transfer.Item{toHome}
}

// storeLocally does on this node what the submit host would have done with an item. It appends to an existing file,
// which may be that of a later run.
func (j *job) storeLocally(item transfer.Item, send sender) error {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		defer far.Close()
		req := transfer.Request{Item: item, Server: j.Server, Spec: j.Spec, Append: true}
		_ = transfer.ServeAs(transfer.NewConn(far), req, j.Account) // The sender receives any error over the pipe.
	}()
	conn := transfer.NewConn(near)
	if err := conn.ReceiveResult(); err != nil {
		return err
	}
	return send(conn)
}
