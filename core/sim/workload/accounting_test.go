package workload

import "testing"

func TestARecordsTotalOfGPUsIsNotASecondRequest(t *testing.T) {
	for _, c := range []struct{ name, value string }{
		{"gpus", "4"},
		{"nodes", "2:gpus=2"},
		{"nodes", "1:ngpus=1+1:ngpus=3"},
		{"nodes", "2"},
		{"select", "2:gpus=2"},
		{"select", "2:ngpus=2"},
		{"select", "2:ncpus=1"},
	} {
		var a Accounting
		fields := map[string]string{"Resource_List." + c.name: c.value, "Resource_List.ngpus": "4"}
		request, err := a.Catalog.Build(a.resourceList(fields), false)
		if err != nil || request.Total().GPUs != 4 {
			t.Errorf("%s=%s asks for %d GPUs: %v", c.name, c.value, request.Total().GPUs, err)
		}
	}
}
