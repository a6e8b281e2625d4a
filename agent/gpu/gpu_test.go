package gpu

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"purser/core/config"
	"purser/core/model/resource"
)

func discoverWith(t *testing.T, script string) ([]config.GPU, error) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if script != "" {
		if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return Discover(t.Context())
}

func TestDiscover(t *testing.T) {
	found, err := discoverWith(t, `echo '<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log><attached_gpus>2</attached_gpus>
<gpu id="00000000:01:00.0"><uuid>GPU-a</uuid><minor_number>71</minor_number></gpu>
<gpu id="00000000:02:00.0"><uuid>N/A</uuid><minor_number>N/A</minor_number></gpu>
</nvidia_smi_log>'`)
	if err != nil || !slices.Equal(found, []config.GPU{{UUID: "GPU-a"}, {}}) {
		t.Error(found, err)
	}
	if found, err := discoverWith(t, ""); found != nil || err != nil {
		t.Error("without nvidia-smi:", found, err)
	}
	if _, err := discoverWith(t, "exit 9"); err == nil {
		t.Error("a broken driver passed for no GPUs")
	}
}

func TestVisibleAllowsForRenumbering(t *testing.T) {
	inventory := Inventory{
		GPUs: []config.GPU{
			{Device: "/dev/a"},
			{Device: "/dev/b"},
			{Device: "/dev/c", UUID: "GPU-c"},
			{Device: "/dev/d"},
		},
	}
	granted := resource.Range(1, 3)
	open := inventory.Visible(granted, false)
	filtered := inventory.Visible(granted, true)
	if open != "1,GPU-c,3" || filtered != "0,GPU-c,2" {
		t.Error(open, filtered)
	}
	if denied := inventory.Denied(granted); !slices.Equal(denied, []string{"/dev/a"}) {
		t.Error(denied)
	}
}
