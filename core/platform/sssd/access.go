package sssd

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

// Access is SSSD's verdict on an account.
type Access int

const (
	// NoVerdict means that the account is not SSSD's, or that SSSD does not check logins on this host.
	NoVerdict Access = iota
	// Allowed means that the user could log in to this host with an ssh key.
	Allowed
	// Denied gives no reason. The account may be locked, or this host may be closed to its user.
	Denied
	// Locked includes accounts that are disabled.
	Locked
	// Expired means that the account has passed its end date.
	Expired
)

// These belong to version 3 of the protocol between pam_sss and SSSD. All numbers have 32 bits, in the host's order.
const (
	protocolVersion = 3
	headerSize      = 16
	maxReplySize    = 1 << 20

	commandVersion = 0x01
	commandAccount = 0xf3

	requestStart = 0x4d415049
	requestEnd   = 0x4950414d
	itemUser     = 1
	itemService  = 2
	itemPID      = 9
)

// These are Linux-PAM's statuses.
const (
	pamSuccess          = 0
	pamPermissionDenied = 6
	pamUserUnknown      = 10
	pamNewPassword      = 12
	pamAccountExpired   = 13
	pamIgnore           = 25
	pamModuleUnknown    = 28
)

const accessTimeout = time.Minute

// CheckAccess asks what pam_sss asks in the account phase of an ssh login. A program without cgo cannot call PAM, and
// no standard program does only that: su skips the phase for root on Enterprise Linux, and runuser always does.
func CheckAccess(user string) (Access, error) {
	if !isSetUp() {
		return NoVerdict, nil
	}
	conn, err := net.DialTimeout("unix", pipes+"/pam", statusTimeout)
	if err != nil {
		if outage := ReadStatus(); outage.Stopped {
			return NoVerdict, errors.New(outage.Outage())
		}
		return NoVerdict, nil
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(accessTimeout)); err != nil {
		return NoVerdict, err
	}
	if _, err := exchange(conn, commandVersion, appendNumbers(nil, protocolVersion)); err != nil {
		return NoVerdict, err
	}
	reply, err := exchange(conn, commandAccount, accountRequest(user))
	if err != nil {
		return NoVerdict, err
	}
	return parseVerdict(reply)
}

func accountRequest(user string) []byte {
	request := appendNumbers(nil, requestStart)
	request = appendText(request, itemUser, user)
	// Sites have rules for this service. Active Directory's policies deny a service that they do not know.
	request = appendText(request, itemService, "sshd")
	return appendNumbers(request, itemPID, 4, uint32(os.Getpid()), requestEnd)
}

// parseVerdict reads a reply, which has a status and then some remarks.
func parseVerdict(reply []byte) (Access, error) {
	if len(reply) < 4 {
		return NoVerdict, errors.New("SSSD's reply is too short")
	}
	switch binary.NativeEndian.Uint32(reply) {
	case pamSuccess, pamNewPassword:
		return Allowed, nil
	case pamUserUnknown, pamIgnore, pamModuleUnknown:
		return NoVerdict, nil
	case pamAccountExpired:
		return Expired, nil
	case pamPermissionDenied:
		// These remarks are for the system's log, and are never translated.
		if bytes.Contains(reply, []byte("account is locked")) || bytes.Contains(reply, []byte("account is disabled")) {
			return Locked, nil
		}
		return Denied, nil
	}
	// A check that fails while the directory answers, as on a policy that SSSD cannot read, refuses ssh logins too.
	if outage := ReadStatus().Outage(); outage != "" {
		return NoVerdict, errors.New(outage)
	}
	return Denied, nil
}

// exchange sends a command and returns the body of the reply. A header has the length, the command and an errno.
func exchange(conn net.Conn, command uint32, body []byte) ([]byte, error) {
	request := append(appendNumbers(nil, uint32(headerSize+len(body)), command, 0, 0), body...)
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	var header struct{ Length, Command, Errno, Reserved uint32 }
	if err := binary.Read(conn, binary.NativeEndian, &header); err != nil {
		return nil, fmt.Errorf("SSSD did not reply: %w", err)
	}
	if header.Errno != 0 || header.Command != command || header.Length < headerSize || header.Length > maxReplySize {
		return nil, fmt.Errorf("SSSD replied with the header %+v", header)
	}
	reply := make([]byte, header.Length-headerSize)
	_, err := io.ReadFull(conn, reply)
	return reply, err
}

func appendText(data []byte, item uint32, text string) []byte {
	return append(appendNumbers(data, item, uint32(len(text)+1)), text+"\x00"...)
}

func appendNumbers(data []byte, numbers ...uint32) []byte {
	for _, number := range numbers {
		data = binary.NativeEndian.AppendUint32(data, number)
	}
	return data
}
