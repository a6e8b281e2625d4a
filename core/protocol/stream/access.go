package stream

import (
	"cmp"
	"errors"
	"net"
	"os"
	"time"

	"purser/core/platform/json"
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

// Dial connects to one of the run's supervisors, and asks it for a task. After a rotation of the cluster's authority,
// the run's nodes get a new secret at nearly the same time. So if the other end has another secret, Dial waits for the
// two to agree, and reads the job's file again.
func (a Access) Dial(peer string, open Open) (*Conn, error) {
	deadline := time.Now().Add(handshakeTimeout)
	for pause := time.Duration(0); ; pause = 200 * time.Millisecond {
		conn, err := Dial(Resolve(peer, a.Head), a.Secret, open)
		if !errors.Is(err, ErrWrongSecret) || time.Now().After(deadline) {
			return conn, err
		}
		time.Sleep(pause)
		var latest Access
		text, readErr := os.ReadFile(os.Getenv(AccessVariable))
		if readErr != nil || json.Unmarshal(text, &latest) != nil {
			// The job has ended on this node.
			return nil, err
		}
		a.Secret = latest.Secret
	}
}
