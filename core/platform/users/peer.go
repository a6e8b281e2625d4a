package users

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"purser/core/platform/system"
)

// Peer identifies the process at the other end of a Unix socket. A daemon that
// is not root could not run another user's jobs as them, so it serves only its own user.
func (d *Directory) Peer(conn net.Conn) (Account, error) {
	uid, err := PeerUID(conn)
	if err != nil {
		return Account{}, err
	}
	self := os.Geteuid()
	if self != 0 && uid != uint32(self) {
		return Account{}, errorf(OtherUser, "this daemon runs without root, and serves only the user who started it")
	}
	return d.ByUID(uid)
}

// PeerUID returns the uid of the process at the other end of a Unix socket. It asks the kernel, and not NSS.
func PeerUID(conn net.Conn) (uint32, error) {
	raw, err := system.Unwrap(conn).(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var credentials *unix.Ucred
	var sockErr error
	err = raw.Control(func(fd uintptr) {
		credentials, sockErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := errors.Join(err, sockErr); err != nil {
		return 0, err
	}
	return credentials.Uid, nil
}
