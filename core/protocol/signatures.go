package protocol

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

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

// VerifyLaunch tells whether a launch that a node has reported is well formed, and was signed by this authority before
// an epoch.
func (a *Authority) VerifyLaunch(run model.RunID, l *Launch, before uint64) bool {
	if l.Spec == nil || len(l.Spec.Request.Chunks) == 0 || l.Index < 0 || l.Index >= len(l.NodeResources) {
		return false
	}
	isValid := func(signature LaunchSignature) bool {
		signed := *l
		signed.Epoch = signature.Epoch
		return signature.Epoch < before && hmac.Equal([]byte(signature.Value), []byte(a.SignLaunch(run, &signed)))
	}
	return isValid(LaunchSignature{Epoch: l.Epoch, Value: l.Signature}) ||
		slices.ContainsFunc(l.LaterSignatures[max(len(l.LaterSignatures)-maxLineage, 0):], isValid)
}

func (a *Authority) sign(words ...any) string {
	mac := hmac.New(sha256.New, a.keyBytes)
	mac.Write(fmt.Appendln(nil, words...))
	return hex.EncodeToString(mac.Sum(nil))
}
