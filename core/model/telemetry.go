package model

// Telemetry is what an agent measures on its node. It affects scheduling only under [scheduler.availability]. Nil
// figures are unknown.
type Telemetry struct {
	Uname    string   `json:"uname,omitempty"`
	CPUs     int      `json:"cpus,omitempty"`
	Memory   *Memory  `json:"memory,omitempty"`
	Load     *float64 `json:"load,omitempty"`
	NetBytes *uint64  `json:"net_bytes,omitempty"`
	Version  string   `json:"version"`
	At       Time     `json:"at"`
	// Confinement describes the cgroups that confine the node's jobs.
	Confinement string `json:"confinement,omitempty"`
	// ClockSkewMillis is by how many milliseconds the node's clock was ahead of the head's. The head sets it.
	ClockSkewMillis int64 `json:"ahead_ms,omitempty"`
}

// Memory is a node's memory and swap, in bytes.
type Memory struct {
	Total     uint64 `json:"total"`
	Available uint64 `json:"available"`
	SwapTotal uint64 `json:"swap_total"`
	SwapFree  uint64 `json:"swap_free"`
}
