package cgroup

import (
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// device identifies a character device.
type device struct{ major, minor uint32 }

// denyDevices forbids some character devices, and leaves all others open.
func (g *Group) denyDevices(paths []string) error {
	var denied []device
	for _, path := range paths {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			return errors.Join(fmt.Errorf("%s is not a character device", path), err)
		}
		denied = append(denied, device{unix.Major(stat.Rdev), unix.Minor(stat.Rdev)})
	}
	if g.V2 {
		return attachDeviceFilter(g.Dirs[devices], denied)
	}
	for _, d := range denied {
		if err := writeFile(g.Dirs[devices], "devices.deny", fmt.Sprintf("c %d:%d rwm", d.major, d.minor)); err != nil {
			return err
		}
	}
	return nil
}

// attachDeviceFilter denies devices under version 2, where that takes an eBPF program.
func attachDeviceFilter(dir string, denied []device) error {
	spec := &ebpf.ProgramSpec{Type: ebpf.CGroupDevice, Instructions: deviceFilter(denied), License: "MIT"}
	program, err := ebpf.NewProgram(spec)
	if err != nil {
		return fmt.Errorf("cannot load a device filter: %w", err)
	}
	defer program.Close()
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	// Unlike a link, a raw attachment lasts as long as the group, whatever becomes of this process.
	return link.RawAttachProgram(link.RawAttachProgramOptions{
		Target:  int(group.Fd()),
		Program: program,
		Attach:  ebpf.AttachCGroupDevice,
		Flags:   unix.BPF_F_ALLOW_MULTI,
	})
}

// deviceFilter returns a program that answers 0 for the denied character devices, and 1 for any other device.
func deviceFilter(denied []device) asm.Instructions {
	const (
		result = asm.R0
		// input points to three words. The low half of the first is the kind of device, and the others are its numbers.
		input = asm.R1
		kind  = asm.R2
		major = asm.R3
		minor = asm.R4
	)
	code := asm.Instructions{
		asm.LoadMem(kind, input, 0, asm.Word),
		asm.And.Imm32(kind, 0xffff),
		asm.LoadMem(major, input, 4, asm.Word),
		asm.LoadMem(minor, input, 8, asm.Word),
		asm.Mov.Imm(result, 1),
		asm.JNE.Imm(kind, unix.BPF_DEVCG_DEV_CHAR, "end"),
	}
	for _, d := range denied {
		// Each jump skips the rest of this device's three instructions.
		otherMajor := asm.JNE.Imm(major, int32(d.major), "")
		otherMajor.Offset = 2
		otherMinor := asm.JNE.Imm(minor, int32(d.minor), "")
		otherMinor.Offset = 1
		code = append(code, otherMajor, otherMinor, asm.Mov.Imm(result, 0))
	}
	return append(code, asm.Return().WithSymbol("end"))
}
