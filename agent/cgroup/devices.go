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

type device struct{ major, minor uint32 }

// deny forbids some character devices and leaves all others open.
func (g *Group) deny(paths []string) error {
	var denied []device
	for _, path := range paths {
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			return errors.Join(fmt.Errorf("%s is not a character device", path), err)
		}
		denied = append(denied, device{unix.Major(stat.Rdev), unix.Minor(stat.Rdev)})
	}
	if g.V2 {
		return attachFilter(g.Dirs[devices], denied)
	}
	for _, d := range denied {
		if err := write(g.Dirs[devices], "devices.deny", fmt.Sprintf("c %d:%d rwm", d.major, d.minor)); err != nil {
			return err
		}
	}
	return nil
}

func attachFilter(dir string, denied []device) error {
	// The program is given the kind of device in the low half of a word, then its major and minor numbers.
	kind, major, minor := asm.R2, asm.R3, asm.R4
	code := asm.Instructions{
		asm.LoadMem(kind, asm.R1, 0, asm.Word), asm.And.Imm32(kind, 0xffff),
		asm.LoadMem(major, asm.R1, 4, asm.Word), asm.LoadMem(minor, asm.R1, 8, asm.Word),
		asm.Mov.Imm(asm.R0, 1), asm.JNE.Imm(kind, unix.BPF_DEVCG_DEV_CHAR, "end"),
	}
	for _, d := range denied {
		otherMajor, otherMinor := asm.JNE.Imm(major, int32(d.major), ""), asm.JNE.Imm(minor, int32(d.minor), "")
		otherMajor.Offset, otherMinor.Offset = 2, 1
		code = append(code, otherMajor, otherMinor, asm.Mov.Imm(asm.R0, 0))
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.CGroupDevice, Instructions: append(code, asm.Return().WithSymbol("end")), License: "MIT"})
	if err != nil {
		return fmt.Errorf("cannot load a device filter: %w", err)
	}
	defer program.Close()
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	// Unlike a link, this lasts as long as the group, whatever becomes of this process.
	return link.RawAttachProgram(link.RawAttachProgramOptions{Target: int(group.Fd()), Program: program, Attach: ebpf.AttachCGroupDevice, Flags: unix.BPF_F_ALLOW_MULTI})
}
