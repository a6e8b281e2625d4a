package stream

import (
	"cmp"
	"net"
)

// AccessVariable is the variable, in a job's environment, that has the path of the job's Access file.
const AccessVariable = "PURSER_ACCESS"

// Access is what a job's processes need in order to start tasks. It is a file in the job's directory, which only the
// job's owner can read.
type Access struct {
	Secret string `json:"secret"`
	// Nodes has the names of the run's nodes, and Peers the addresses of their supervisors.
	Nodes []string `json:"nodes"`
	Peers []string `json:"peers"`
	// Head is the head's address, as this node knows it.
	Head string `json:"head"`
}

// Resolve completes a supervisor's address. One without a host is on the head's own host.
func Resolve(address, head string) string {
	host, port, _ := net.SplitHostPort(address)
	headHost, _, _ := net.SplitHostPort(head)
	return net.JoinHostPort(cmp.Or(host, headHost, "127.0.0.1"), port)
}
