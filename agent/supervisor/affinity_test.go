package supervisor

import (
	"testing"

	"purser/core/model/resource"
)

func TestAMaskHoldsHighCPUNumbers(t *testing.T) {
	mask := affinityMask(resource.One(3).Union(resource.Range(1023, 1024)).Union(resource.One(4096)))
	if mask.Count() != 4 || !mask.IsSet(1024) || !mask.IsSet(4096) {
		t.Errorf("the mask is %x", mask)
	}
}
