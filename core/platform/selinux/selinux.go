// Package selinux labels files, and asks the kernel what the SELinux policy in force allows.
package selinux

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"purser/core/platform/system"
)

const (
	// kernelDir has the kernel's interface to SELinux.
	kernelDir      = "/sys/fs/selinux"
	labelAttribute = "security.selinux"
	// maxText is more than the length of any context, or of any answer of the kernel.
	maxText = 4096
)

// Context is the label of a file or a process, in the form USER:ROLE:TYPE:LEVEL.
type Context string

// Record is the context of the jobs' records on a node. packaging/purser.cil declares it.
const Record Context = "system_u:object_r:purser_record_t:s0"

// Type returns the part of a context that the policy's rules name.
func (c Context) Type() string {
	parts := strings.Split(string(c), ":")
	return parts[min(2, len(parts)-1)]
}

// Enabled reports whether SELinux is on, whether it enforces its policy or not.
func Enabled() bool { return system.IsFile(filepath.Join(kernelDir, "enforce")) }

// Known reports whether SELinux is on, and its policy has a context.
func Known(context Context) bool {
	_, err := ask("context", string(context))
	return err == nil
}

// Label returns the context of a file. It follows links.
func Label(path string) (Context, error) {
	buffer := make([]byte, maxText)
	length, err := unix.Getxattr(path, labelAttribute, buffer)
	if err != nil {
		return "", &os.PathError{Op: "read the label of", Path: path, Err: err}
	}
	return Context(strings.TrimSuffix(string(buffer[:length]), "\x00")), nil
}

// SetLabel gives a file a context. Files that are made in a directory later get the directory's type.
func SetLabel(path string, context Context) error {
	if err := unix.Setxattr(path, labelAttribute, []byte(context+"\x00"), 0); err != nil {
		return &os.PathError{Op: "label", Path: path, Err: err}
	}
	return nil
}

// Allows reports whether the policy gives a process a permission, such as read, on an object of a class, such as file.
func Allows(process, object Context, class, permission string) (bool, error) {
	classNumber, classErr := readNumber("class", class, "index")
	// The permissions of a class are numbered from 1.
	permissionNumber, permissionErr := readNumber("class", class, "perms", permission)
	if err := errors.Join(classErr, permissionErr); err != nil {
		return false, err
	}
	answer, err := ask("access", fmt.Sprintf("%s %s %d", process, object, classNumber))
	if err != nil {
		return false, err
	}
	// The answer begins with a bit for each permission that is allowed.
	var allowed uint32
	if _, err := fmt.Sscanf(answer, "%x", &allowed); err != nil {
		return false, fmt.Errorf("SELinux answered %q: %w", answer, err)
	}
	return allowed&(1<<(permissionNumber-1)) != 0, nil
}

// ask writes a question to one of the kernel's files, and reads the answer from the same descriptor.
func ask(name, question string) (string, error) {
	file, err := os.OpenFile(filepath.Join(kernelDir, name), os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := file.WriteString(question); err != nil {
		return "", err
	}
	buffer := make([]byte, maxText)
	length, err := file.Read(buffer)
	return string(buffer[:length]), err
}

func readNumber(names ...string) (int, error) {
	text, err := os.ReadFile(filepath.Join(kernelDir, filepath.Join(names...)))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}
