package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"purser/core/model"
)

// RunSecret returns the secret that opens streams to a run's supervisors. It is derived from the authority's key,
// so it is in no log or snapshot, and is the same after a restart.
func (a *Authority) RunSecret(epoch uint64, run model.RunID) string {
	return a.sign("run secret", epoch, run)
}

// SignLaunch returns the signature of a launch. With it, a restored head can believe what a node says about whose
// run it holds, and on which cores.
func (a *Authority) SignLaunch(run model.RunID, l *Launch) string {
	return a.sign("launch", l.Epoch, run, l.Spec.Owner, l.Spec.Queue, model.ExecHost(l.NodeResources))
}

// VerifyLaunch tells whether a launch that a node has reported is well formed, and was signed by a head of this
// cluster.
func (a *Authority) VerifyLaunch(run model.RunID, l *Launch) bool {
	return l.Spec != nil && len(l.Spec.Request.Chunks) > 0 && l.Index >= 0 && l.Index < len(l.NodeResources) &&
		hmac.Equal([]byte(l.Signature), []byte(a.SignLaunch(run, l)))
}

func (a *Authority) sign(words ...any) string {
	mac := hmac.New(sha256.New, a.keyBytes)
	mac.Write(fmt.Appendln(nil, words...))
	return hex.EncodeToString(mac.Sum(nil))
}
