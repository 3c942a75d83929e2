package kafkatest

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves no process behind when a test run panics or times out.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
