package users

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"purser/core/model"
)

// Peer identifies the process at the other end of a Unix socket. A daemon that
// is not root could not run another user's jobs as them, so it serves only its own user.
func (d *Directory) Peer(conn net.Conn) (Account, error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return Account{}, err
	}
	var credentials *unix.Ucred
	var sockErr error
	err = raw.Control(func(fd uintptr) {
		credentials, sockErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, sockErr); err != nil {
		return Account{}, err
	}
	if self := os.Geteuid(); self != 0 && credentials.Uid != uint32(self) {
		return Account{}, model.Errorf(model.Forbidden, "this daemon runs without root, and serves only the user who started it")
	}
	return d.ByUID(credentials.Uid)
}
