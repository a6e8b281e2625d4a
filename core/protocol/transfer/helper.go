package transfer

import (
	"errors"
	"net"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"purser/core/platform/users"
)

// Flag makes the binary a helper, which carries out one request for a daemon.
//
// A daemon must not have a user's file open. Every process that it starts would close the file, and so would block for
// as long as the file's server hangs.
const Flag = "--transfer"

// helperRequest is the first message to a helper. The transfer follows on the same connection.
type helperRequest struct {
	Request Request       `json:"request"`
	Account users.Account `json:"account"`
}

// Main is the main function under Flag. Its connection is descriptor 3.
func Main() error {
	raw, err := socketConn(os.NewFile(3, "transfer"))
	if err != nil {
		return err
	}
	c := NewConn(raw)
	defer c.Close()
	message, err := Receive[helperRequest](c)
	if err != nil {
		return err
	}
	_ = ServeAs(c, message.Request, message.Account) // The job's node is told of any error.
	return nil
}

// startHelper starts a helper, and returns the connection to it. If it succeeds, it calls onExit once the helper has
// exited. A helper whose connection is closed undoes what it has begun, as soon as its file system lets it.
func startHelper(onExit func()) (*Conn, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	childEnd := os.NewFile(uintptr(pair[1]), "transfer")
	defer childEnd.Close()
	raw, err := socketConn(os.NewFile(uintptr(pair[0]), "transfer"))
	if err != nil {
		return nil, err
	}
	helper := &exec.Cmd{
		Path:       "/proc/self/exe",
		Args:       []string{"purser", Flag},
		Dir:        "/",
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{childEnd},
	}
	if err := helper.Start(); err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	go func() {
		_ = helper.Wait() // The job's node learns of a failure from the connection.
		onExit()
	}()
	return NewConn(raw), nil
}

// socketConn turns a socket into a connection, and closes the file.
func socketConn(socket *os.File) (net.Conn, error) {
	defer socket.Close()
	return net.FileConn(socket)
}
