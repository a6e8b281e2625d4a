// Package gpu finds a node's GPUs, and works out what a job may see of them.
package gpu

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"purser/core/config"
	"purser/core/model/resource"
)

// Inventory is a node's GPUs, of which the first Offered go to jobs.
type Inventory struct {
	GPUs    []config.GPU `json:"gpus,omitempty"`
	Offered int64        `json:"offered,omitempty"`
}

// Detect returns the GPUs that the settings describe. It calls discover only if they do not list the GPUs, and do
// not turn them off.
func Detect(settings config.Agent, discover func() []config.GPU) Inventory {
	inventory := Inventory{GPUs: settings.GPU}
	if len(settings.GPU) == 0 && (settings.GPUs == nil || *settings.GPUs > 0) {
		inventory.GPUs = discover()
	}
	inventory.Offered = int64(len(inventory.GPUs))
	if settings.GPUs != nil {
		inventory.Offered = *settings.GPUs
	}
	return inventory
}

// Discover asks nvidia-smi for the machine's GPUs. A machine without that program has none.
func Discover(ctx context.Context) ([]config.GPU, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// Only the XML form gives the minor number of the device, which need not be the GPU's index.
	command := exec.CommandContext(ctx, "nvidia-smi", "-q", "-x")
	command.WaitDelay = time.Second
	output, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi -q -x: %w", err)
	}
	var report struct {
		GPUs []struct {
			UUID  string `xml:"uuid"`
			Minor string `xml:"minor_number"`
		} `xml:"gpu"`
	}
	if err := xml.Unmarshal(output, &report); err != nil {
		return nil, fmt.Errorf("nvidia-smi -q -x: %w", err)
	}
	gpus := make([]config.GPU, len(report.GPUs))
	for i, found := range report.GPUs {
		if strings.HasPrefix(found.UUID, "GPU-") {
			gpus[i].UUID = found.UUID
		}
		if _, err := os.Stat("/dev/nvidia" + found.Minor); err == nil {
			gpus[i].Device = "/dev/nvidia" + found.Minor
		}
	}
	return gpus, nil
}

// Denied returns the device files of every GPU but the granted ones.
func (inv Inventory) Denied(granted resource.Set) (devices []string) {
	for i, gpu := range inv.GPUs {
		if gpu.Device != "" && !granted.Has(i) {
			devices = append(devices, gpu.Device)
		}
	}
	return devices
}

// Visible returns the value of CUDA_VISIBLE_DEVICES. CUDA numbers only the GPUs that it can open, so if devices are
// filtered, an index must not count the denied ones.
func (inv Inventory) Visible(granted resource.Set, filtered bool) string {
	var names []string
	for i := range granted.All() {
		index := i
		if filtered {
			earlier := Inventory{GPUs: inv.GPUs[:min(i, len(inv.GPUs))]}
			index -= len(earlier.Denied(granted))
		}
		if i < len(inv.GPUs) && inv.GPUs[i].UUID != "" {
			names = append(names, inv.GPUs[i].UUID)
		} else {
			names = append(names, strconv.Itoa(index))
		}
	}
	return strings.Join(names, ",")
}
