package lab

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// Process is a child that runs in the background, and is killed when the run ends.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Background starts cmd.
func Background(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	Must(t, cmd.Start())
	p := &Process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode reports the result.
		p.removeFakeClock()
		close(p.done)
	}()
	t.Cleanup(p.Kill)
	return p
}

// removeFakeClock deletes the shared memory that libfaketime leaves when it is killed.
func (p *Process) removeFakeClock() {
	if slices.ContainsFunc(p.cmd.Env, func(v string) bool { return strings.Contains(v, "libfaketime") }) {
		_ = os.Remove(fmt.Sprint("/dev/shm/faketime_shm_", p.PID()))
		_ = os.Remove(fmt.Sprint("/dev/shm/sem.faketime_sem_", p.PID()))
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends s, unless the process has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// ExitCode waits for the process to end, and returns its exit code.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL, and waits for the process to be gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.done
}
